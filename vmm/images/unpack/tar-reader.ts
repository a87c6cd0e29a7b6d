import { Buffer } from "node:buffer";
import type { Chunks } from "../../sys/bytes.ts";
import { VmmError } from "../../sys/errors.ts";
import type { Attributes, Kind } from "./inodes.ts";

// The tar libraries decode names and xattrs as UTF-8, which damages file capabilities and names in other encodings.
// Here every string is bytes, one to a character.

export interface TarEntry extends Attributes {
  path: string;
  kind: Kind | "hardLink";
  linkTarget: string;
  deviceMajor: number;
  deviceMinor: number;
  sizeBytes: number;
  /** Where its content starts in the archive. */
  contentOffset: number;
  /** Pieces of `PIECE_BYTES`, and a shorter last one. Valid until the next entry is asked for. */
  content: Chunks;
}

const RECORD_BYTES = 512;
const PIECE_BYTES = 2 ** 20;
const MAX_EXTENSION_BYTES = 2 ** 20;
const XATTR_PREFIX = "SCHILY.xattr.";
const KIND_BY_FLAG: Record<string, TarEntry["kind"] | undefined> = {
  "": "file",
  "0": "file",
  "1": "hardLink",
  "2": "symlink",
  "3": "characterDevice",
  "4": "blockDevice",
  "5": "directory",
  "6": "fifo",
  "7": "file",
};

/** Reads ustar, PAX and GNU archives, to the very end of `chunks`. */
export async function* readTar(chunks: Chunks): AsyncGenerator<TarEntry> {
  const input = new ByteQueue(chunks);
  let extended = new Map<string, string>();
  while (true) {
    // Some image builders leave out the last entry's padding, and the end marker.
    await input.takeUpTo(-input.offset & (RECORD_BYTES - 1));
    const header = await input.takeUpTo(RECORD_BYTES);
    if (header.every((byte) => byte === 0)) break;
    checkHeader(header);
    const flag = text(header, 156, 1);
    if (!["x", "g", "L", "K"].includes(flag)) {
      const entry = describe(header, flag, extended);
      const contentOffset = input.offset;
      const content = () => input.piecesUntil(contentOffset + entry.sizeBytes);
      yield { ...entry, contentOffset, content: content() };
      for await (const _unread of content());
      extended = new Map();
      continue;
    }
    const sizeBytes = numeric(header, 124, 12);
    if (sizeBytes < 0 || sizeBytes > MAX_EXTENSION_BYTES) throw malformed("an extended header is over 1 MiB");
    const extension = await input.take(sizeBytes);
    if (flag === "x") extended = new Map([...extended].filter(([key]) => /^(link)?path$/.test(key)));
    if (flag === "x") readPaxRecords(extension.toString("latin1"), extended);
    else if (flag !== "g") extended.set(flag === "L" ? "path" : "linkpath", text(extension, 0, sizeBytes));
  }
  while ((await input.takeUpTo(PIECE_BYTES)).length > 0);
}

function describe(header: Buffer, flag: string, extended: Map<string, string>) {
  const prefix = text(header, 257, 6) === "ustar" ? text(header, 345, 155) : "";
  const path = extended.get("path") || (prefix && `${prefix}/`) + text(header, 0, 100);
  const linkTarget = extended.get("linkpath") || text(header, 157, 100);
  const kind = KIND_BY_FLAG[flag] === "file" && path.endsWith("/") ? "directory" : KIND_BY_FLAG[flag];
  if (!kind) throw malformed(`entries of type ${JSON.stringify(flag)} are not supported`);
  if (extended.has("GNU.sparse.major") || extended.has("GNU.sparse.size")) {
    throw malformed("sparse entries are not supported");
  }
  if (`${path}${linkTarget}`.includes("\0")) throw malformed("a path holds a NUL");

  const integer = (name: string, at: number, length: number, min: number, max: number) => {
    const value = Math.floor(Number(extended.get(name) ?? numeric(header, at, length)));
    if (!(value >= min && value <= max)) throw malformed(`the ${name} of an entry is out of range`);
    return value;
  };
  const isDevice = kind === "characterDevice" || kind === "blockDevice";
  const xattrs = [...extended].filter(([key]) => key.startsWith(XATTR_PREFIX));
  return {
    path,
    kind,
    linkTarget,
    mode: numeric(header, 100, 8) & 0o7777,
    uid: integer("uid", 108, 8, 0, 2 ** 32 - 2),
    gid: integer("gid", 116, 8, 0, 2 ** 32 - 2),
    sizeBytes: kind === "file" ? integer("size", 124, 12, 0, Number.MAX_SAFE_INTEGER) : 0,
    mtimeSeconds: integer("mtime", 136, 12, -Infinity, Infinity),
    deviceMajor: isDevice ? integer("SCHILY.devmajor", 329, 8, 0, 2 ** 12 - 1) : 0,
    deviceMinor: isDevice ? integer("SCHILY.devminor", 337, 8, 0, 2 ** 20 - 1) : 0,
    xattrs: new Map(xattrs.map(([key, value]) => [key.slice(XATTR_PREFIX.length), value])),
  };
}

function checkHeader(header: Buffer): void {
  if (header.length < RECORD_BYTES) throw malformed("it is truncated");
  let sum = 0;
  for (let at = 0; at < RECORD_BYTES; at++) sum += at >= 148 && at < 156 ? 0x20 : header[at];
  if (sum !== numeric(header, 148, 8)) throw malformed("a header's checksum is wrong");
}

/** Each record is `<its length> <key>=<value>\n`. */
function readPaxRecords(records: string, into: Map<string, string>): void {
  while (records) {
    const length = parseInt(records, 10);
    const match = length > 0 && length <= records.length && /^\d+ ([^=]+)=(.*)\n$/s.exec(records.slice(0, length));
    if (!match) throw malformed("a PAX record is damaged");
    into.set(match[1], match[2]);
    records = records.slice(length);
  }
}

function text(bytes: Buffer, at: number, length: number): string {
  return bytes.toString("latin1", at, at + length).split("\0", 1)[0];
}

/** Octal text, or GNU's big-endian binary when the first bit is set. */
function numeric(header: Buffer, at: number, length: number): number {
  if (header[at] & 0x80) {
    return Number(BigInt.asIntN(length * 8 - 1, BigInt(`0x${header.toString("hex", at, at + length)}`)));
  }
  const digits = text(header, at, length).trim();
  if (!/^[0-7]*$/.test(digits)) throw malformed("a header is damaged");
  return parseInt(digits || "0", 8);
}

function malformed(why: string): VmmError {
  return new VmmError("invalid", `Cannot read the tar archive: ${why}`);
}

class ByteQueue {
  offset = 0;
  readonly #source: AsyncIterator<Uint8Array>;
  #rest: Uint8Array = new Uint8Array();

  constructor(chunks: Chunks) {
    this.#source = chunks[Symbol.asyncIterator]();
  }

  /** Gives fewer bytes only at the end. */
  async takeUpTo(length: number): Promise<Buffer> {
    const parts: Uint8Array[] = [];
    for (const end = this.offset + length; this.offset < end;) {
      if (this.#rest.length === 0) {
        const { done, value } = await this.#source.next();
        if (done) break;
        this.#rest = value;
      }
      const part = this.#rest.subarray(0, end - this.offset);
      this.#rest = this.#rest.subarray(part.length);
      this.offset += part.length;
      parts.push(part);
    }
    return Buffer.concat(parts);
  }

  async take(length: number): Promise<Buffer> {
    const bytes = await this.takeUpTo(length);
    if (bytes.length < length) throw malformed("it is truncated");
    return bytes;
  }

  async *piecesUntil(end: number): AsyncGenerator<Uint8Array> {
    while (this.offset < end) yield await this.take(Math.min(PIECE_BYTES, end - this.offset));
  }
}
