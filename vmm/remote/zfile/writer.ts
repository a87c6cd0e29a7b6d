import { Buffer } from "node:buffer";
import pMap from "p-map";
import type { ByteSource } from "../../layers/byte-source.ts";
import { PositionalFile } from "../../layers/positional-file.ts";
import { VmmError } from "../../sys/errors.ts";
import { type Algorithm, type Codec, codecOf, compressedBound } from "./codecs.ts";
import { crc32c } from "./crc32c.ts";
import { blockChecksum, CHECKSUM_BYTES, encodeRecord, type Layout, MAX_BLOCKS, RECORD_BYTES } from "./format.ts";

export interface ZFileOptions {
  algorithm?: Algorithm;
  /** A power of two. overlaybd's own reader cannot take an incompressible block above 32 KiB. */
  blockBytes?: number;
}

/** What is read, compressed and handed on at a time. */
const BATCH_BYTES = 1024 * 1024;
/** Threads that one file may keep busy. */
const MAX_THREADS = 2;

/** The pieces of a checksummed ZFile that holds `source`. The same input always gives the same bytes. */
export async function* compressToZFile(
  source: Pick<ByteSource, "sizeBytes" | "read">,
  { algorithm = "zstd", blockBytes = 32 * 1024 }: ZFileOptions = {},
): AsyncGenerator<Uint8Array> {
  const plainBytes = source.sizeBytes;
  const blockCount = Math.ceil(plainBytes / blockBytes);
  if (blockCount > MAX_BLOCKS) {
    throw new VmmError("invalid", `A layer of ${plainBytes} bytes is over the limit of ${MAX_BLOCKS * blockBytes}`);
  }
  const layout: Layout = { algorithm, blockBytes, hasChecksums: true, plainBytes, blockCount, indexOffset: 0 };
  yield encodeRecord("header", layout);

  const lengths = new Uint32Array(blockCount);
  const buffer = new Uint8Array(Math.min(BATCH_BYTES, plainBytes));
  for (let offset = 0; offset < plainBytes; offset += BATCH_BYTES) {
    const batch = buffer.subarray(0, plainBytes - offset);
    await source.read(batch, offset);
    const blocks = await compressBlocks(codecOf(algorithm), batch, blockBytes);
    lengths.set(blocks.map(({ length }) => length), offset / blockBytes);
    yield Buffer.concat(blocks);
  }
  const index = new Uint8Array(lengths.buffer);
  const indexOffset = lengths.reduce((end, length) => end + length, RECORD_BYTES);
  yield index;
  yield encodeRecord("trailer", { ...layout, indexOffset, indexChecksum: crc32c(index) });
}

export async function* compressFile(path: string, options?: ZFileOptions): AsyncGenerator<Uint8Array> {
  using file = new PositionalFile(path);
  yield* compressToZFile({ sizeBytes: file.measureBytes(), read: file.readInPool.bind(file) }, options);
}

function compressBlocks(codec: Codec, batch: Uint8Array, blockBytes: number): Promise<Uint8Array[]> {
  const starts = Array.from({ length: Math.ceil(batch.length / blockBytes) }, (_, block) => block * blockBytes);
  return pMap(starts, async (start) => {
    const plain = batch.subarray(start, start + blockBytes);
    const stored = Buffer.allocUnsafeSlow(compressedBound(plain.length) + CHECKSUM_BYTES);
    const length = await codec.compress(plain, stored.subarray(0, -CHECKSUM_BYTES));
    return stored.subarray(0, stored.writeUInt32LE(blockChecksum(stored.subarray(0, length)), length));
  }, { concurrency: MAX_THREADS });
}
