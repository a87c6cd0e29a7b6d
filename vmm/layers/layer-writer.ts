import { SystemError } from "../sys/libc.ts";
import { BlockChecksums } from "./block-checksums.ts";
import { explainFullDisk, SpaceReserve } from "./disk-space.ts";
import type { Extent, LayerSink } from "./layer-sink.ts";
import { encodeSeal, HEADER_BYTES, MAX_IMAGE_BYTES, SECTOR_BYTES } from "./lsmt.ts";
import { Mappings, ZEROED } from "./mappings.ts";
import { pageAlignedBytes, PositionalFile } from "./positional-file.ts";

const PAGE_BYTES = 4096;
/** How much of a layer that is written through stays in the page cache: all of most pauses, for a quick resume. */
const CACHED_BYTES = 64 * 2 ** 20;

export interface LayerExtent extends Extent {
  /** Known to be zeros, and so left out of the data. */
  isZero?: boolean;
}

export interface LayerWriterOptions {
  /** Free space on the layer's filesystem that must be left. */
  reserveBytes?: number;
  /** Nothing will lie under this layer, so zeros need not be recorded at all. */
  isLowest?: boolean;
  /** A sync will follow at once, so the disk takes each part while the next is being made. */
  writesThrough?: boolean;
}

/** Writes one sealed layer, front to back. Calls must not overlap. A full disk throws `disk_full`. */
export class LayerWriter implements LayerSink, AsyncDisposable {
  readonly #mappings = new Mappings();
  readonly #checksums = new BlockChecksums();
  readonly #reserve: SpaceReserve;
  readonly #writeThrough?: PositionalFile;
  /** Absent where the filesystem has no direct writes. */
  readonly #direct?: PositionalFile;
  #writingThrough: Promise<void> = Promise.resolve();
  #appendedEnd = 0;
  #dataEnd = HEADER_BYTES;
  #packed = new Uint8Array();
  #state: "open" | "failed" | "closed" = "open";

  private constructor(
    private readonly file: Deno.FsFile,
    readonly path: string,
    readonly sizeBytes: number,
    private readonly options: LayerWriterOptions,
  ) {
    this.#reserve = new SpaceReserve(path, options.reserveBytes ?? 0);
    if (!options.writesThrough) return;
    this.#writeThrough = new PositionalFile(path);
    this.#direct = openForDirectWrites(path);
  }

  /** `path` must not exist. `sizeBytes` is that of the whole disk or memory image. */
  static async create(path: string, sizeBytes: number, options: LayerWriterOptions = {}): Promise<LayerWriter> {
    if (!(sizeBytes >= 0 && sizeBytes <= MAX_IMAGE_BYTES && sizeBytes % SECTOR_BYTES === 0)) {
      throw new RangeError(`An image must be whole sectors, ${MAX_IMAGE_BYTES} bytes at most, not ${sizeBytes} bytes`);
    }
    try {
      const file = await Deno.open(path, { write: true, createNew: true, mode: 0o600 });
      return new LayerWriter(file, path, sizeBytes, options);
    } catch (error) {
      throw explainFullDisk(error);
    }
  }

  append(extents: readonly LayerExtent[], data: Uint8Array): Promise<void> {
    return this.#step(async () => {
      const stored = this.#pack(data, this.#map(extents, data));
      this.#reserve.assertRoomFor(stored.length);
      const position = this.#dataEnd - stored.length;
      const writing = this.#writeData(stored, position);
      this.#checksums.add(stored, position);
      await writing;
    });
  }

  /** Completes and closes the file. The caller syncs it. */
  async finish(): Promise<void> {
    await this.#step(async () => {
      const index = { sizeBytes: this.sizeBytes, mappings: this.#mappings };
      const { header, tail } = encodeSeal(index, this.#dataEnd, this.#checksums.upTo(this.#dataEnd));
      this.#reserve.assertRoomFor(header.length + tail.length);
      await this.#write(tail, this.#dataEnd);
      await this.#write(header, 0);
    });
    this.#close();
  }

  /** Deletes the file unless it was finished. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#state === "closed") return;
    this.#close();
    await Deno.remove(this.path);
  }

  #close(): void {
    this.#state = "closed";
    this.file.close();
    this.#writeThrough?.close();
    this.#direct?.close();
  }

  /** After a failure the index may name data that was never written, so nothing more is allowed. */
  async #step(action: () => Promise<void>): Promise<void> {
    if (this.#state !== "open") throw new Error(`The writer of ${this.path} is ${this.#state}`);
    try {
      await action();
    } catch (error) {
      if (this.#state === "open") this.#state = "failed";
      throw explainFullDisk(error);
    }
  }

  /** Indexes the extents page by page. Returns the ranges of `data` that are to be stored. */
  #map(extents: readonly LayerExtent[], data: Uint8Array): Extent[] {
    const words = new DataView(data.buffer, data.byteOffset, data.length);
    const kept: Extent[] = [];
    let at = 0;
    for (const extent of extents) {
      this.#advance(extent);
      if (extent.isZero) {
        this.#mapZeros(extent.offset, this.#appendedEnd);
        continue;
      }
      if (at + extent.length > data.length) throw new RangeError("The extents are longer than their data");
      for (let offset = extent.offset; offset < this.#appendedEnd;) {
        const length = Math.min(PAGE_BYTES - offset % PAGE_BYTES, this.#appendedEnd - offset);
        if (isZero(words, at, at + length)) {
          this.#mapZeros(offset, offset + length);
        } else {
          this.#mappings.push(offset, offset + length, this.#dataEnd);
          this.#dataEnd += length;
          const last = kept.at(-1);
          if (last && last.offset + last.length === at) last.length += length;
          else kept.push({ offset: at, length });
        }
        offset += length;
        at += length;
      }
    }
    return kept;
  }

  #mapZeros(offset: number, end: number): void {
    if (!this.options.isLowest && offset < end) this.#mappings.push(offset, end, ZEROED);
  }

  #advance({ offset, length }: Extent): void {
    const isAligned = offset % SECTOR_BYTES === 0 && length % SECTOR_BYTES === 0;
    if (!isAligned || length < 0 || offset < this.#appendedEnd || offset + length > this.sizeBytes) {
      throw new RangeError(`The extent of ${length} bytes at ${offset} is unaligned, out of order or out of range`);
    }
    this.#appendedEnd = offset + length;
  }

  /** Closes the gaps between `ranges`: one copy is cheaper than a write for each. */
  #pack(data: Uint8Array, ranges: Extent[]): Uint8Array {
    const parts = ranges.map(({ offset, length }) => data.subarray(offset, offset + length));
    if (parts.length === 1) return parts[0];
    const total = parts.reduce((sum, part) => sum + part.length, 0);
    if (this.#packed.length < total) this.#packed = pageAlignedBytes(data.length);
    let at = 0;
    for (const part of parts) {
      this.#packed.set(part, at);
      at += part.length;
    }
    return this.#packed.subarray(0, total);
  }

  /** A direct write copies nothing. If it fails, for its alignment or for want of room, the usual way says why. */
  async #writeData(bytes: Uint8Array, position: number): Promise<void> {
    if (this.#direct && position >= CACHED_BYTES && await this.#direct.tryWriteInPool(bytes, position)) return;
    await this.#write(bytes, position);
    this.#writingThrough = this.#writingThrough.then(() => this.#writeThrough?.startWriteBack());
  }

  async #write(bytes: Uint8Array, position: number): Promise<void> {
    this.file.seekSync(position, Deno.SeekMode.Start);
    for (let at = 0; at < bytes.length;) at += await this.file.write(bytes.subarray(at));
  }
}

function openForDirectWrites(path: string): PositionalFile | undefined {
  try {
    return new PositionalFile(path, "write directly");
  } catch (error) {
    if (!(error instanceof SystemError && error.code === "EINVAL")) throw error;
  }
}

function isZero(words: DataView, from: number, to: number): boolean {
  for (let at = from; at < to; at += 8) {
    if ((words.getInt32(at, true) | words.getInt32(at + 4, true)) !== 0) return false;
  }
  return true;
}
