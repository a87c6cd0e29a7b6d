import { Buffer } from "node:buffer";
import { posix } from "node:path";
import type { Chunks } from "../../sys/bytes.ts";
import { VmmError } from "../../sys/errors.ts";
import { FileTree } from "./file-tree.ts";
import { type Inodes, ROOT_INODE } from "./inodes.ts";
import { readTar, type TarEntry } from "./tar-reader.ts";

const WHITEOUT_PREFIX = ".wh.";
const OPAQUE_MARKER = ".wh..wh..opq";
const MAX_ENTRIES = 2_000_000;
const MAX_PATH_BYTES = 4095;
/** Others belong to another system, or to the machine that built the image. */
const KEPT_XATTRS = /^(user\.|trusted\.(?!overlay\.)|security\.(?!selinux$)|system\.posix_acl_(access|default)$)/;

/** Applies one OCI layer, an uncompressed tar, to the filesystem. */
export async function applyLayer(tar: Chunks, inodes: Inodes): Promise<void> {
  const tree = new FileTree(inodes);
  let count = 0;
  for await (const entry of readTar(tar)) {
    if (++count > MAX_ENTRIES) throw new VmmError("invalid", `A layer may have at most ${MAX_ENTRIES} entries`);
    try {
      await applyEntry(entry, tree, inodes);
    } catch (error) {
      if (!(error instanceof VmmError)) throw error;
      const path = Buffer.from(entry.path.slice(0, 200), "latin1").toString();
      throw new VmmError(error.code, `Cannot unpack ${JSON.stringify(path)}: ${error.message}`);
    }
  }
  tree.save();
}

async function applyEntry(entry: TarEntry, tree: FileTree, inodes: Inodes): Promise<void> {
  if (Math.max(entry.path.length, entry.linkTarget.length) > MAX_PATH_BYTES) {
    throw new VmmError("invalid", `A path may have at most ${MAX_PATH_BYTES} bytes`);
  }
  const { dir, base: name } = split(entry.path);
  // AUFS kept its own bookkeeping in such directories.
  if (dir.includes(`/${WHITEOUT_PREFIX}${WHITEOUT_PREFIX}`)) return;
  if (name.startsWith(WHITEOUT_PREFIX)) {
    const directory = tree.findDirectory(dir);
    if (directory && name === OPAQUE_MARKER) tree.removeLowerChildren(directory);
    else if (directory) tree.removeLower(directory, name.slice(WHITEOUT_PREFIX.length));
    return;
  }
  if (name === "" && entry.kind !== "directory") throw new VmmError("invalid", "The root must be a directory");

  const directory = tree.ensureDirectory(dir);
  if (entry.kind === "hardLink") {
    const target = split(entry.linkTarget);
    const link = tree.findDirectory(target.dir)?.entries.get(target.base);
    if (!link) throw new VmmError("invalid", "It is a hard link to a file that the image lacks");
    return tree.link(directory, name, link);
  }

  const inode = name === "" ? ROOT_INODE : tree.create(directory, name, entry.kind);
  const mode = entry.kind === "symlink" ? 0o777 : entry.mode;
  const xattrs = new Map([...entry.xattrs].filter(([key]) => KEPT_XATTRS.test(key)));
  if (entry.kind === "file") {
    let offset = 0;
    for await (const piece of entry.content) {
      inodes.write(inode, piece, offset);
      offset += piece.length;
    }
  } else if (entry.kind === "symlink") {
    if (!entry.linkTarget) throw new VmmError("invalid", "It is a symlink without a target");
    inodes.setLinkTarget(inode, Buffer.from(entry.linkTarget, "latin1"));
  } else if (entry.kind === "characterDevice" || entry.kind === "blockDevice") {
    inodes.setDevice(inode, entry.deviceMajor, entry.deviceMinor);
  }
  inodes.setAttributes(inode, { ...entry, mode, xattrs });
}

function split(path: string): { dir: string; base: string } {
  const cleaned = posix.resolve("/", path);
  return { dir: posix.dirname(cleaned), base: posix.basename(cleaned) };
}
