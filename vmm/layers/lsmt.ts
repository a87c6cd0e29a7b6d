// overlaybd's LSMT layer format: a header, data, an index of 16-byte entries, and a trailer. See docs/storage.md.
import { crc32 } from "node:zlib";
import { VmmError } from "../sys/errors.ts";
import type { ByteSource } from "./byte-source.ts";
import { Mappings, ZEROED } from "./mappings.ts";

export const SECTOR_BYTES = 512;
/** The size of the header, and of the trailer. Data starts here. */
export const HEADER_BYTES = 4096;
export const MAX_INDEX_ENTRIES = 2 ** 22;
export const MAX_STACK_LAYERS = 255;
export const MAX_IMAGE_BYTES = 2 ** 40;

const MAGIC = Uint8Array.fromHex("4c534d5400010200" + "657e63d29444084ca2d2c8ec4fcfae8a");
const FIELD = { size: 24, flags: 28, indexAt: 32, entries: 40, imageBytes: 48, uuid: 56, version: 132, tag: 134 };
const FIELDS_BYTES = 390;
const FLAG = { header: 1, dataFile: 2, sealed: 4 };
const VERSION = 1;
const ENTRY_BYTES = 16;
const MAX_ENTRY_BYTES = 16_376 * SECTOR_BYTES; // The most whole pages that fit an entry's 14 bits.
const ZEROED_BIT = 1 << 23;
/** Upstream pads an index with entries at this sector. */
const PADDING_SECTOR = 2 ** 50 - 1;
/**
 * The format has no checksums. Ours carry one of the index in the free-text tag, and between index and trailer, where
 * no other reader looks, a table with the CRC-32 of each block of the data. The earliest have no table.
 */
const CHECKSUM_TAG = /^brood index crc32 ([0-9a-f]{8})/;
const TABLE_TAG = ", data crc32 v1";
/** What one checksum of the table covers. The first block starts with the data, and the last may be short. */
export const CHECKED_BYTES = 4096;

/** What a sealed layer holds. */
export interface LayerIndex {
  /** Of the image that the layer is a part of. */
  sizeBytes: number;
  mappings: Mappings;
}

/** Where the parts of a sealed layer are. */
export interface LayerTrailer {
  /** Also the end of the data. */
  indexAt: number;
  /** Absent if the data has no checksums. */
  checksumsAt?: number;
  readIndex(): Promise<LayerIndex>;
}

export function hasLsmtMagic(bytes: Uint8Array): boolean {
  return MAGIC.every((byte, at) => bytes[at] === byte);
}

/**
 * What turns a file with data up to `dataEnd` into a sealed layer: `header` goes at 0 and `tail` at `dataEnd`.
 * `checksums` has one for each block of the data.
 */
export function encodeSeal(
  index: LayerIndex,
  dataEnd: number,
  checksums: Uint32Array,
): { header: Uint8Array; tail: Uint8Array } {
  const entries = countEntries(index.mappings);
  if (entries > MAX_INDEX_ENTRIES) {
    throw new VmmError("invalid", `A layer may have ${MAX_INDEX_ENTRIES} index entries, and this one needs ${entries}`);
  }
  const tableAt = padded(entries * ENTRY_BYTES);
  const tail = new Uint8Array(tableAt + padded(checksums.byteLength) + HEADER_BYTES);
  new Uint32Array(tail.buffer, tableAt).set(checksums);
  encodeEntries(index.mappings, new DataView(tail.buffer));

  const header = new Uint8Array(HEADER_BYTES);
  const fields = new DataView(header.buffer);
  header.set(MAGIC);
  fields.setUint32(FIELD.size, FIELDS_BYTES, true);
  fields.setUint32(FIELD.flags, FLAG.dataFile | FLAG.sealed, true);
  fields.setBigUint64(FIELD.indexAt, BigInt(dataEnd), true);
  fields.setBigUint64(FIELD.entries, BigInt(entries), true);
  fields.setBigUint64(FIELD.imageBytes, BigInt(index.sizeBytes), true);
  header.set([VERSION, 1], FIELD.version);
  const encoder = new TextEncoder();
  header.set(encoder.encode(crypto.randomUUID()), FIELD.uuid);
  const checksum = checksumOf(header, tail.subarray(0, entries * ENTRY_BYTES));
  header.set(encoder.encode(`brood index crc32 ${checksum}${TABLE_TAG}`), FIELD.tag);
  tail.set(header, tail.length - HEADER_BYTES);
  header[FIELD.flags] |= FLAG.header;
  return { header, tail };
}

/** Reads and checks a sealed layer's index. `name` is for error messages. */
export async function readLayerIndex(source: ByteSource, name: string): Promise<LayerIndex> {
  return (await readTrailer(source, name)).readIndex();
}

/** Refuses a layer that is cut short, or whose two ends are not a layer's. */
export async function readTrailer(source: ByteSource, name: string): Promise<LayerTrailer> {
  const damaged = (why: string) =>
    new VmmError("invalid", `Layer ${name} is damaged or not an overlaybd layer: ${why}`);
  const trailerAt = source.sizeBytes - HEADER_BYTES;
  if (trailerAt < HEADER_BYTES) throw damaged("it is too short");
  const header = new Uint8Array(HEADER_BYTES);
  const trailer = new Uint8Array(HEADER_BYTES);
  await Promise.all([[header, 0] as const, [trailer, trailerAt] as const].map(async (part) => {
    await source.read(part[0], part[1]);
  }));
  if (!hasLsmtMagic(header) || !(header[FIELD.flags] & FLAG.header)) throw damaged("it has no header");
  const kind = trailer[FIELD.flags] & (FLAG.header | FLAG.dataFile | FLAG.sealed);
  if (!hasLsmtMagic(trailer) || kind !== (FLAG.dataFile | FLAG.sealed)) {
    throw damaged("it is cut short, or has no sealed trailer");
  }
  if (trailer[FIELD.version] > VERSION) throw damaged(`its version is ${trailer[FIELD.version]}`);

  const field = (at: number) => Number(new DataView(trailer.buffer).getBigUint64(at, true));
  const [indexAt, entries, sizeBytes] = [FIELD.indexAt, FIELD.entries, FIELD.imageBytes].map(field);
  if (entries > MAX_INDEX_ENTRIES) throw damaged(`its index has ${entries} entries, over ${MAX_INDEX_ENTRIES}`);
  if (sizeBytes > MAX_IMAGE_BYTES) throw damaged(`its image has ${sizeBytes} bytes, over ${MAX_IMAGE_BYTES}`);
  if (indexAt < HEADER_BYTES || indexAt + entries * ENTRY_BYTES > trailerAt) throw damaged("its index is out of place");

  // Either copy of the tag will do, so that damage to one cannot switch the checks off.
  const tags = [trailer, header].map((part) => String.fromCharCode(...part.subarray(FIELD.tag, FIELDS_BYTES)));
  const checksum = tags.map((tag) => CHECKSUM_TAG.exec(tag)?.[1]).find(Boolean);
  const checksumsAt = tags.some((tag) => tag.includes(TABLE_TAG)) ? indexAt + padded(entries * ENTRY_BYTES) : undefined;
  if (checksumsAt && checksumsAt + padded(4 * blocksBefore(indexAt)) !== trailerAt) {
    throw damaged("its checksums are out of place");
  }
  async function readIndex(): Promise<LayerIndex> {
    const index = new Uint8Array(entries * ENTRY_BYTES);
    if (entries > 0) await source.read(index, indexAt);
    if (checksum && checksum !== checksumOf(trailer, index)) throw damaged("its index fails its checksum");
    return { sizeBytes, mappings: decodeEntries(new DataView(index.buffer), indexAt, damaged) };
  }
  return { indexAt, checksumsAt, readIndex };
}

/** How many blocks of data start before a position of the file. */
export function blocksBefore(position: number): number {
  return Math.ceil((position - HEADER_BYTES) / CHECKED_BYTES);
}

function padded(bytes: number): number {
  return Math.ceil(bytes / HEADER_BYTES) * HEADER_BYTES;
}

function checksumOf(trailer: Uint8Array, index: Uint8Array): string {
  const fields = crc32(trailer.subarray(FIELD.indexAt, FIELD.uuid));
  return (index.length > 0 ? crc32(index, fields) : fields).toString(16).padStart(8, "0");
}

function countEntries({ count, offsets, ends }: Mappings): number {
  let entries = 0;
  for (let row = 0; row < count; row++) entries += Math.ceil((ends[row] - offsets[row]) / MAX_ENTRY_BYTES);
  return entries;
}

// An entry is 50 bits of offset, 14 of length, 55 of position and the zeroed bit, counted in sectors. It is handled
// as four 32-bit words, which is exact within our limits and many times faster than bigint.
function encodeEntries(mappings: Mappings, entries: DataView): void {
  let at = 0;
  for (let row = 0; row < mappings.count; row++) {
    for (let offset = mappings.offsets[row]; offset < mappings.ends[row]; offset += MAX_ENTRY_BYTES) {
      const sector = offset / SECTOR_BYTES;
      const sectors = Math.min(MAX_ENTRY_BYTES, mappings.ends[row] - offset) / SECTOR_BYTES;
      const position = mappings.positionAt(row, offset);
      // Upstream wants even a zeroed entry to point into the data area.
      const stored = (position === ZEROED ? HEADER_BYTES : position) / SECTOR_BYTES;
      entries.setUint32(at, sector % 2 ** 32, true);
      entries.setUint32(at + 4, Math.floor(sector / 2 ** 32) | sectors << 18, true);
      entries.setUint32(at + 8, stored % 2 ** 32, true);
      entries.setUint32(at + 12, Math.floor(stored / 2 ** 32) | (position === ZEROED ? ZEROED_BIT : 0), true);
      at += ENTRY_BYTES;
    }
  }
}

function decodeEntries(entries: DataView, dataEnd: number, damaged: (why: string) => Error): Mappings {
  const mappings = new Mappings(entries.byteLength / ENTRY_BYTES);
  for (let at = 0; at < entries.byteLength; at += ENTRY_BYTES) {
    const second = entries.getUint32(at + 4, true);
    const fourth = entries.getUint32(at + 12, true);
    const sector = entries.getUint32(at, true) + (second & 0x3ffff) * 2 ** 32;
    const length = (second >>> 18) * SECTOR_BYTES;
    if (sector === PADDING_SECTOR || length === 0) continue;
    const offset = sector * SECTOR_BYTES;
    if (offset < mappings.end || offset + length > MAX_IMAGE_BYTES) throw damaged("its index is out of order");
    const position = (entries.getUint32(at + 8, true) + (fourth & (ZEROED_BIT - 1)) * 2 ** 32) * SECTOR_BYTES;
    const zeroed = (fourth & ZEROED_BIT) !== 0;
    if (!zeroed && (position < HEADER_BYTES || position + length > dataEnd)) {
      throw damaged("its index points outside its data");
    }
    mappings.push(offset, offset + length, zeroed ? ZEROED : position);
  }
  return mappings;
}
