import { crc32 } from "node:zlib";
import { messageOf, VmmError } from "../sys/errors.ts";
import { blockAt } from "./block-checksums.ts";
import type { ByteSource } from "./byte-source.ts";
import { blocksBefore, CHECKED_BYTES, HEADER_BYTES, type LayerIndex, type LayerTrailer, readTrailer } from "./lsmt.ts";
import { allFinished, type Pending, together } from "./pending.ts";
import { UnreadableError } from "./positional-file.ts";

/** The table is read as it is needed, this many checksums at a time, and kept while the layer is open. */
const CHECKSUMS_PER_PAGE = 1024;

/** An open layer. Whatever is wrong with its bytes is a `damaged` error that names it. */
export interface SealedLayer {
  readonly hasChecksums: boolean;
  readIndex(): Promise<LayerIndex>;
  /** As a `ByteSource`, within the layer's data. */
  read(target: Uint8Array, position: number): Pending;
  /** Fails if the file has lost its end since it was opened. */
  checkLength(): Pending;
  close(): void;
}

/** The result owns `source`, which is closed on failure. `name` is for error messages. */
export async function openSealedLayer(source: ByteSource, name: string): Promise<SealedLayer> {
  try {
    return new CheckedLayer(source, await readTrailer(source, name), name);
  } catch (error) {
    source.close();
    throw asDamage(error, name);
  }
}

/** What would be bad input in a download is damage in a layer that we keep. Other failures pass unchanged. */
export function asDamage(error: unknown, name: string): unknown {
  if (error instanceof UnreadableError) return damage(name, `it is cut short or unreadable at byte ${error.position}`);
  const isDamage = error instanceof VmmError && (error.code === "invalid" || error.code === "not_found");
  return isDamage ? new VmmError("damaged", messageOf(error), { cause: error }) : error;
}

export function isDamage(error: unknown): error is VmmError {
  return error instanceof VmmError && error.code === "damaged";
}

function damage(name: string, fault: string): VmmError {
  return new VmmError("damaged", `Layer ${name} is damaged: ${fault}`);
}

class CheckedLayer implements SealedLayer {
  readonly hasChecksums: boolean;
  readonly #pages = new Map<number, Uint32Array>();
  readonly #fail = (error: unknown): never => {
    throw asDamage(error, this.name);
  };

  constructor(
    private readonly source: ByteSource,
    private readonly trailer: LayerTrailer,
    private readonly name: string,
  ) {
    this.hasChecksums = trailer.checksumsAt !== undefined;
  }

  readIndex(): Promise<LayerIndex> {
    return this.trailer.readIndex().catch(this.#fail);
  }

  read(target: Uint8Array, position: number): Pending {
    if (!this.hasChecksums) return this.#readFile(target, position);
    const start = position - position % CHECKED_BYTES;
    const end = Math.min(HEADER_BYTES + blocksBefore(position + target.length) * CHECKED_BYTES, this.trailer.indexAt);
    const blocks = end - start === target.length ? target : new Uint8Array(end - start);
    const reading = together(() => this.#loadChecksums(start, end), () => this.#readFile(blocks, start));
    const deliver = (): void => {
      this.#verify(blocks, start);
      if (blocks !== target) target.set(blocks.subarray(position - start, position - start + target.length));
    };
    return reading ? reading.then(deliver) : deliver();
  }

  checkLength(): Pending {
    return this.#readFile(new Uint8Array(1), this.source.sizeBytes - 1);
  }

  close(): void {
    this.source.close();
  }

  #readFile(target: Uint8Array, position: number): Pending {
    try {
      const reading = this.source.read(target, position);
      if (reading) return reading.catch(this.#fail);
    } catch (error) {
      this.#fail(error);
    }
  }

  #loadChecksums(start: number, end: number): Pending {
    let pending: Promise<void>[] | undefined;
    for (
      let page = Math.floor(blockAt(start) / CHECKSUMS_PER_PAGE);
      page * CHECKSUMS_PER_PAGE < blocksBefore(end);
      page++
    ) {
      if (this.#pages.has(page)) continue;
      const checksums = new Uint32Array(CHECKSUMS_PER_PAGE);
      const keep = (): void => void this.#pages.set(page, checksums);
      const reading = this.#readFile(
        new Uint8Array(checksums.buffer),
        this.trailer.checksumsAt! + page * checksums.byteLength,
      );
      if (reading) (pending ??= []).push(reading.then(keep));
      else keep();
    }
    return pending && allFinished(pending);
  }

  #verify(blocks: Uint8Array, start: number): void {
    for (let at = 0, block = blockAt(start); at < blocks.length; at += CHECKED_BYTES, block++) {
      const expected = this.#pages.get(Math.floor(block / CHECKSUMS_PER_PAGE))![block % CHECKSUMS_PER_PAGE];
      if (crc32(blocks.subarray(at, at + CHECKED_BYTES)) === expected) continue;
      throw damage(this.name, `the block at byte ${start + at} fails its checksum`);
    }
  }
}
