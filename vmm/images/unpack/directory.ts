import { Buffer } from "node:buffer";
import { BLOCK_BYTES } from "./block-cache.ts";
import { type Kind, KINDS } from "./inodes.ts";

export interface Link {
  inode: number;
  kind: Kind;
}

const ENTRY_HEADER_BYTES = 8;
const KIND_BY_CODE = new Map<number, Kind>(Object.entries(KINDS).map(([kind, { code }]) => [code, kind as Kind]));

/** Reads a linear ext4 directory. Names are bytes, one to a character. */
export function* decodeDirectory(content: Buffer): Generator<[string, Link]> {
  for (let at = 0; at < content.length; at += Math.max(content.readUint16LE(at + 4), ENTRY_HEADER_BYTES)) {
    const inode = content.readUint32LE(at);
    const name = content.toString("latin1", at + ENTRY_HEADER_BYTES, at + ENTRY_HEADER_BYTES + content[at + 6]);
    if (inode !== 0) yield [name, { inode, kind: KIND_BY_CODE.get(content[at + 7])! }];
  }
}

/** The inverse of `decodeDirectory`, for a filesystem without metadata checksums. */
export function encodeDirectory(links: Iterable<[string, Link]>): Buffer {
  const blocks: Buffer[] = [];
  let block = Buffer.alloc(0);
  let lastAt = 0;
  let at = 0;
  for (const [name, { inode, kind }] of links) {
    const entryBytes = ENTRY_HEADER_BYTES + Math.ceil(name.length / 4) * 4;
    if (at + entryBytes <= block.length) {
      block.writeUint16LE(at - lastAt, lastAt + 4);
    } else {
      blocks.push(block = Buffer.alloc(BLOCK_BYTES));
      at = 0;
    }
    block.writeUint32LE(inode, at);
    // An entry reaches to the end of its block, until another one follows it there.
    block.writeUint16LE(BLOCK_BYTES - at, at + 4);
    block[at + 6] = name.length;
    block[at + 7] = KINDS[kind].code;
    block.write(name, at + ENTRY_HEADER_BYTES, "latin1");
    lastAt = at;
    at += entryBytes;
  }
  return Buffer.concat(blocks);
}
