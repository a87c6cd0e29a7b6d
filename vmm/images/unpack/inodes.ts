import { Buffer } from "node:buffer";
import { BLOCK_BYTES, type BlockCache } from "./block-cache.ts";
import { checkExt2, type Libext2fs, openFilesystem } from "./libext2fs.ts";

export const INODE_BYTES = 256;
export const ROOT_INODE = 2;

/** Each kind's code in a directory entry, and its bits in an inode's mode. */
export const KINDS = {
  file: { code: 1, modeBits: 0o100000 },
  directory: { code: 2, modeBits: 0o040000 },
  characterDevice: { code: 3, modeBits: 0o020000 },
  blockDevice: { code: 4, modeBits: 0o060000 },
  fifo: { code: 5, modeBits: 0o010000 },
  symlink: { code: 7, modeBits: 0o120000 },
} as const;
export type Kind = keyof typeof KINDS;

export interface Attributes {
  /** Permission bits, with setuid, setgid and sticky. */
  mode: number;
  uid: number;
  gid: number;
  mtimeSeconds: number;
  /** Names and values are bytes, one to a character. */
  xattrs: ReadonlyMap<string, string>;
}

/** Byte offsets in an ext4 inode. */
const AT = {
  mode: 0,
  uid: 2,
  size: 4,
  times: [8, 12, 16, 144],
  gid: 24,
  links: 26,
  flags: 32,
  map: 40,
  sizeHigh: 108,
  uidHigh: 120,
  gidHigh: 122,
  extraSize: 128,
  xattrs: 160,
} as const;
const MAP_BYTES = 60;
const HAS_EXTENTS = 0x80000;
const EMPTY_EXTENT_TREE = Buffer.from("0af3000004000000", "hex");
const BMAP_ALLOC = 1;
const ZERO_BLOCK = new Uint8Array(BLOCK_BYTES);

/** The inodes of an ext4 filesystem, and their content. libext2fs allocates; names are `FileTree`'s subject. */
export class Inodes {
  readonly #fs: Deno.PointerObject;
  readonly #result = new BigUint64Array(1);

  constructor(private readonly lib: Libext2fs, private readonly cache: BlockCache) {
    this.#fs = openFilesystem(lib, cache);
  }

  /** Makes an empty inode with one link, close to `parent`. */
  create(kind: Kind, parent: number): number {
    const result = new Uint32Array(1);
    this.#check(this.lib.ext2fs_new_inode(this.#fs, parent, 0, null, result));
    const fields = Buffer.alloc(INODE_BYTES);
    fields.writeUint16LE(KINDS[kind].modeBits, AT.mode);
    fields.writeUint16LE(1, AT.links);
    fields.writeUint16LE(AT.xattrs - AT.extraSize, AT.extraSize);
    if (kind === "file" || kind === "directory") startExtentTree(fields);
    this.#store(result[0], fields);
    this.lib.ext2fs_inode_alloc_stats2(this.#fs, result[0], 1, Number(kind === "directory"));
    return result[0];
  }

  free(inode: number, kind: Kind): void {
    if (this.#load(inode).readUint32LE(AT.flags) & HAS_EXTENTS) this.dropBlocksFrom(inode, 0);
    this.#check(this.lib.ext2fs_free_ext_attr(this.#fs, inode, null));
    this.#store(inode, Buffer.alloc(INODE_BYTES));
    this.lib.ext2fs_inode_alloc_stats2(this.#fs, inode, -1, Number(kind === "directory"));
  }

  /** Replaces them all, xattrs too. */
  setAttributes(inode: number, { mode, uid, gid, mtimeSeconds, xattrs }: Attributes): void {
    this.#check(this.lib.ext2fs_free_ext_attr(this.#fs, inode, null));
    this.#edit(inode, (fields) => {
      fields.writeUint16LE(fields.readUint16LE(AT.mode) & 0o170000 | mode & 0o7777, AT.mode);
      fields.writeUint16LE(uid & 0xffff, AT.uid);
      fields.writeUint16LE(uid >>> 16, AT.uidHigh);
      fields.writeUint16LE(gid & 0xffff, AT.gid);
      fields.writeUint16LE(gid >>> 16, AT.gidHigh);
      const seconds = Math.min(Math.max(mtimeSeconds, -(2 ** 31)), 2 ** 31 - 1);
      for (const at of AT.times) fields.writeInt32LE(seconds, at);
      fields.fill(0, AT.xattrs);
    });
    if (xattrs.size === 0) return;
    const handle = new BigUint64Array(1);
    this.#check(this.lib.ext2fs_xattrs_open(this.#fs, inode, handle));
    for (const [name, value] of xattrs) {
      const [key, bytes] = [`${name}\0`, `${value}\0`].map((text) => Buffer.from(text, "latin1"));
      this.#check(this.lib.ext2fs_xattr_set(Deno.UnsafePointer.create(handle[0]), key, bytes, BigInt(value.length)));
    }
    this.#check(this.lib.ext2fs_xattrs_close(handle));
  }

  links(inode: number): number {
    return this.#load(inode).readUint16LE(AT.links);
  }

  setLinks(inode: number, count: number): void {
    this.#edit(inode, (fields) => fields.writeUint16LE(count, AT.links));
  }

  setDevice(inode: number, major: number, minor: number): void {
    const encoded = (minor & 0xff | major << 8 | (minor & ~0xff) << 12) >>> 0;
    this.#edit(inode, (fields) => fields.writeUint32LE(encoded, major < 256 && minor < 256 ? AT.map : AT.map + 4));
  }

  setLinkTarget(inode: number, target: Uint8Array): void {
    const fitsInInode = target.length < MAP_BYTES;
    this.#edit(inode, (fields) => {
      fields.writeUint32LE(target.length, AT.size);
      if (fitsInInode) fields.set(target, AT.map);
      else startExtentTree(fields);
    });
    if (!fitsInInode) this.write(inode, target, 0);
  }

  /** Writes from a block boundary, and makes that the end of the file. Blocks of zeros stay holes. */
  write(inode: number, data: Uint8Array, offset: number): void {
    for (let done = 0; done < data.length; done += BLOCK_BYTES) {
      let block = data.subarray(done, done + BLOCK_BYTES);
      if (block.length < BLOCK_BYTES) block = Buffer.concat([block], BLOCK_BYTES);
      if (Buffer.compare(block, ZERO_BLOCK) === 0) continue;
      this.cache.write(block, this.#locate(inode, offset + done, BMAP_ALLOC));
    }
    this.#edit(inode, (fields) => {
      fields.writeUint32LE((offset + data.length) % 2 ** 32, AT.size);
      fields.writeUint32LE(Math.floor((offset + data.length) / 2 ** 32), AT.sizeHigh);
    });
  }

  dropBlocksFrom(inode: number, firstBlock: number): void {
    this.#check(this.lib.ext2fs_punch(this.#fs, inode, null, null, BigInt(firstBlock), 2n ** 64n - 1n));
  }

  /** The content of a directory or a symlink, which have no holes. */
  read(inode: number): Buffer {
    const fields = this.#load(inode);
    const content = Buffer.alloc(fields.readUint32LE(AT.size));
    if (content.length < MAP_BYTES) return fields.subarray(AT.map, AT.map + content.length);
    for (let offset = 0; offset < content.length; offset += BLOCK_BYTES) {
      this.cache.read(content.subarray(offset, offset + BLOCK_BYTES), this.#locate(inode, offset, 0));
    }
    return content;
  }

  close(): void {
    this.#check(this.lib.ext2fs_close(this.#fs));
    this.cache.flush();
  }

  /** Where on the disk that byte of the file is. */
  #locate(inode: number, offset: number, flags: number): number {
    const block = BigInt(offset / BLOCK_BYTES);
    this.#check(this.lib.ext2fs_bmap2(this.#fs, inode, null, null, flags, block, null, this.#result));
    return Number(this.#result[0]) * BLOCK_BYTES;
  }

  #load(inode: number): Buffer<ArrayBuffer> {
    const fields = Buffer.alloc(INODE_BYTES);
    this.#check(this.lib.ext2fs_read_inode_full(this.#fs, inode, fields, INODE_BYTES));
    return fields;
  }

  #store(inode: number, fields: Buffer<ArrayBuffer>): void {
    this.#check(this.lib.ext2fs_write_inode_full(this.#fs, inode, fields, INODE_BYTES));
  }

  #edit(inode: number, change: (fields: Buffer) => void): void {
    const fields = this.#load(inode);
    change(fields);
    this.#store(inode, fields);
  }

  #check(code: number): void {
    checkExt2(this.lib, code);
  }
}

function startExtentTree(fields: Buffer): void {
  fields.writeUint32LE(HAS_EXTENTS, AT.flags);
  fields.set(EMPTY_EXTENT_TREE, AT.map);
}
