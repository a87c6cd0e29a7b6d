// A ZFile is: header | blocks, each compressed alone and followed by its checksum | index | trailer.
// The index is the stored length of each block, as a u32. Header and trailer are the same record. All is little-endian.
import { Buffer } from "node:buffer";
import { CorruptLayerError } from "../corrupt-layer.ts";
import { type Algorithm, compressedBound } from "./codecs.ts";
import { crc32c } from "./crc32c.ts";

export const RECORD_BYTES = 512;
export const CHECKSUM_BYTES = 4;
const INDEX_ENTRY_BYTES = 4;
export const MAX_BLOCK_BYTES = 64 * 1024;
/** 64 GiB in the usual 4 KiB blocks, and 512 GiB in ours. An open layer takes 8 bytes of memory a block. */
export const MAX_BLOCKS = 2 ** 24;

const MAGIC = "ZFile\0\x01\0tuji.yyf@Alibaba";
const BLOCK_CHECKSUM_SEED = 100007;
const USED_RECORD_BYTES = 96;
const ALGORITHMS = [undefined, "lz4", "zstd"] as const;

const Field = {
  recordSize: 24,
  digest: 28,
  flags: 32,
  indexOffset: 40,
  blockCount: 48,
  plainBytes: 56,
  indexChecksum: 64,
  blockBytes: 72,
  algorithm: 76,
  usesDictionary: 78,
  dictionaryBytes: 84,
  hasChecksums: 88,
} as const;

/** The other bits hold junk in files from old tools. */
const Flag = { header: 1, dataFile: 2, sealed: 4, hasDigests: 16 } as const;

export interface Layout {
  algorithm: Algorithm;
  blockBytes: number;
  hasChecksums: boolean;
  plainBytes: number;
  blockCount: number;
  indexOffset: number;
  /** Old tools wrote none. */
  indexChecksum?: number;
}

export function isZFile(head: Uint8Array): boolean {
  return String.fromCharCode(...head.subarray(0, MAGIC.length)) === MAGIC;
}

export function blockChecksum(compressed: Uint8Array): number {
  return crc32c(compressed, BLOCK_CHECKSUM_SEED);
}

function digestOf(record: Buffer): number {
  return crc32c(Buffer.from(record).fill(0, Field.digest, Field.digest + 4));
}

export function encodeRecord(kind: "header" | "trailer", layout: Layout): Uint8Array {
  const record = Buffer.alloc(RECORD_BYTES);
  record.write(MAGIC, "latin1");
  record.writeUInt32LE(USED_RECORD_BYTES, Field.recordSize);
  record[Field.flags] = Flag.dataFile | Flag.hasDigests | (kind === "header" ? Flag.header : Flag.sealed);
  record.writeBigUInt64LE(BigInt(layout.indexOffset), Field.indexOffset);
  record.writeBigUInt64LE(BigInt(layout.blockCount), Field.blockCount);
  record.writeBigUInt64LE(BigInt(layout.plainBytes), Field.plainBytes);
  record.writeUInt32LE(layout.indexChecksum ?? 0, Field.indexChecksum);
  record.writeUInt32LE(layout.blockBytes, Field.blockBytes);
  record[Field.algorithm] = ALGORITHMS.indexOf(layout.algorithm);
  record[Field.hasChecksums] = Number(layout.hasChecksums);
  record.writeUInt32LE(digestOf(record), Field.digest);
  return record;
}

/** Returns a layout that is consistent in itself and with the file's size. */
export function decodeTrailer(record: Buffer, fileBytes: number, name: string): Layout {
  const corrupt = (fault: string) => new CorruptLayerError(name, fault);
  const flags = record[Field.flags];
  if (!isZFile(record) || (flags & (Flag.header | Flag.dataFile | Flag.sealed)) !== (Flag.dataFile | Flag.sealed)) {
    throw corrupt("it does not end with a ZFile trailer, so it may be truncated");
  }
  const hasDigests = (flags & Flag.hasDigests) !== 0;
  if (hasDigests && digestOf(record) !== record.readUInt32LE(Field.digest)) {
    throw corrupt("its trailer fails its checksum");
  }
  const algorithm = ALGORITHMS[record[Field.algorithm]];
  if (!algorithm) throw corrupt(`compression algorithm ${record[Field.algorithm]} is neither LZ4 nor zstd`);
  if (record[Field.usesDictionary] || record.readUInt32LE(Field.dictionaryBytes)) {
    throw corrupt("it needs a compression dictionary, which is not supported");
  }
  // Rounding cannot make a huge value pass the checks below.
  const u64 = (field: number) => Number(record.readBigUInt64LE(field));
  const layout: Layout = {
    algorithm,
    blockBytes: record.readUInt32LE(Field.blockBytes),
    hasChecksums: record[Field.hasChecksums] !== 0,
    plainBytes: u64(Field.plainBytes),
    blockCount: u64(Field.blockCount),
    indexOffset: u64(Field.indexOffset),
    indexChecksum: hasDigests ? record.readUInt32LE(Field.indexChecksum) : undefined,
  };
  const { blockBytes, blockCount, plainBytes, indexOffset } = layout;
  if (blockBytes < 512 || blockBytes > MAX_BLOCK_BYTES) {
    throw corrupt(`its block size ${blockBytes} is not between 512 and ${MAX_BLOCK_BYTES}`);
  }
  if (blockCount > MAX_BLOCKS) throw corrupt(`it has ${blockCount} blocks, and the limit is ${MAX_BLOCKS}`);
  if (blockCount !== Math.ceil(plainBytes / blockBytes)) throw corrupt("its size and its block count disagree");
  if (indexOffset < RECORD_BYTES || indexOffset + blockCount * INDEX_ENTRY_BYTES > fileBytes - RECORD_BYTES) {
    throw corrupt("its index lies outside the file");
  }
  return layout;
}

/** Where each block starts, and then where the last one ends. */
export function decodeIndex(index: Uint32Array, layout: Layout, name: string): Float64Array {
  if (layout.indexChecksum !== undefined && crc32c(new Uint8Array(index.buffer)) !== layout.indexChecksum) {
    throw new CorruptLayerError(name, "its index fails its checksum");
  }
  const checksumBytes = layout.hasChecksums ? CHECKSUM_BYTES : 0;
  const offsets = new Float64Array(layout.blockCount + 1);
  offsets[0] = RECORD_BYTES;
  for (let block = 0; block < layout.blockCount; block++) {
    const length = index[block];
    if (length <= checksumBytes || length > compressedBound(layout.blockBytes) + checksumBytes) {
      throw new CorruptLayerError(name, `block ${block} has the impossible length ${length}`);
    }
    offsets[block + 1] = offsets[block] + length;
  }
  if (offsets[layout.blockCount] !== layout.indexOffset) {
    throw new CorruptLayerError(name, "its blocks do not end where its index begins");
  }
  return offsets;
}
