import { Buffer } from "node:buffer";
import { CorruptLayerError } from "../corrupt-layer.ts";
import { checkRange, type StoredBytes } from "../stored-bytes.ts";
import { type Codec, codecOf } from "./codecs.ts";
import { blockChecksum, CHECKSUM_BYTES, decodeIndex, decodeTrailer, type Layout, RECORD_BYTES } from "./format.ts";

/** The uncompressed view of a ZFile, which then owns `file`. `name` begins its error messages. */
export async function openZFile(file: StoredBytes, name: string): Promise<StoredBytes> {
  if (file.sizeBytes < 2 * RECORD_BYTES) throw new CorruptLayerError(name, "it is too short for a ZFile");
  const trailer = Buffer.alloc(RECORD_BYTES);
  await file.read(trailer, file.sizeBytes - RECORD_BYTES);
  const layout = decodeTrailer(trailer, file.sizeBytes, name);
  const index = new Uint32Array(layout.blockCount);
  await file.read(new Uint8Array(index.buffer), layout.indexOffset);
  return new ZFileSource(file, layout, decodeIndex(index, layout, name), name);
}

class ZFileSource implements StoredBytes {
  readonly sizeBytes: number;
  readonly #codec: Codec;
  /** The block that a read last took a part of: the next read often wants the rest. */
  #kept?: { block: number; plain: Uint8Array };

  constructor(
    private readonly file: StoredBytes,
    private readonly layout: Layout,
    private readonly offsets: Float64Array,
    private readonly name: string,
  ) {
    this.sizeBytes = layout.plainBytes;
    this.#codec = codecOf(layout.algorithm);
  }

  read(target: Uint8Array, offset: number): void | Promise<void> {
    checkRange(this, offset, target.length);
    const { blockBytes } = this.layout;
    if (this.#kept?.block === Math.floor(offset / blockBytes)) {
      const part = this.#kept.plain.subarray(offset % blockBytes, offset % blockBytes + target.length);
      target.set(part);
      target = target.subarray(part.length);
      offset += part.length;
    }
    if (target.length > 0) return this.#readBlocks(target, offset, this.file.forget !== undefined);
  }

  close(): void {
    this.file.close();
  }

  #readBlocks(target: Uint8Array, offset: number, mayRefetch: boolean): void | Promise<void> {
    const first = Math.floor(offset / this.layout.blockBytes);
    const end = Math.ceil((offset + target.length) / this.layout.blockBytes);
    const start = this.offsets[first];
    const stored = Buffer.allocUnsafe(this.offsets[end] - start);
    const decode = (): void | Promise<void> => {
      for (let block = first; block < end; block++) {
        const bytes = stored.subarray(this.offsets[block] - start, this.offsets[block + 1] - start);
        if (this.#decodeBlock(block, bytes, target, offset)) continue;
        this.file.forget?.(start, stored.length);
        if (mayRefetch) return this.#readBlocks(target, offset, false);
        throw new CorruptLayerError(this.name, `block ${block} fails its checksum or does not decompress`);
      }
    };
    const fetching = this.file.read(stored, start);
    return fetching ? fetching.then(decode) : decode();
  }

  /** Puts into `target`, which starts at `offset`, its share of one block. False if the block is corrupt. */
  #decodeBlock(block: number, stored: Buffer, target: Uint8Array, offset: number): boolean {
    const { blockBytes, hasChecksums } = this.layout;
    const compressed = hasChecksums ? stored.subarray(0, -CHECKSUM_BYTES) : stored;
    if (hasChecksums && blockChecksum(compressed) !== stored.readUInt32LE(compressed.length)) return false;
    const length = Math.min(blockBytes, this.sizeBytes - block * blockBytes);
    const at = block * blockBytes - offset;
    if (at >= 0 && at + length <= target.length) {
      return this.#codec.decompress(compressed, target.subarray(at, at + length));
    }
    const plain = this.#kept?.plain.length === length ? this.#kept.plain : new Uint8Array(length);
    this.#kept = undefined;
    if (!this.#codec.decompress(compressed, plain)) return false;
    this.#kept = { block, plain };
    target.set(plain.subarray(Math.max(0, -at), target.length - at), Math.max(0, at));
    return true;
  }
}
