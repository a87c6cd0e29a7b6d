/**
 * The file operations, on paths that may hold escapes (see names.ts). Deno takes only UTF-8 paths, and leaves other
 * names out of a listing, so those go through the C library. What writes runs off the main thread, since it blocks
 * while the disk is frozen.
 */
import { posix } from "node:path";
import { ignoreMissing, Refusal } from "../errors.ts";
import { offload } from "../sys/event-loop.ts";
import { checked, libc, O_CLOEXEC, O_RDONLY } from "../sys/libc.ts";
import { cPath, hasEscapes, pathText } from "./names.ts";

const O_DIRECTORY = 0o200000;
const O_NOFOLLOW = 0o400000;
const O_PATH = 0o10000000;
const S_IFREG = 0o100000;
const PATH_MAX = 4096;
const LISTING_STEP_BYTES = 32 * 1024;
/** Offsets in a `struct linux_dirent64`. */
const DIRENT = { length: 16, type: 18, name: 19 };
const [DT_UNKNOWN, DT_DIR] = [0, 4];

export function openDescriptor(path: string, flags: number): number {
  return checked(`open '${path}'`, libc().open(cPath(path), flags | O_CLOEXEC, 0));
}

/** Gives Deno a UTF-8 name for a file that exists. */
async function viaAlias<T>(path: string, call: (alias: string) => Promise<T>, flags: number = 0): Promise<T> {
  const fd = openDescriptor(path, O_PATH | flags);
  return await offload(() => call(`/proc/self/fd/${fd}`)).finally(() => libc().close(fd));
}

function onFile<T>(path: string, call: (path: string) => Promise<T>): Promise<T> {
  return hasEscapes(path) ? viaAlias(path, call) : offload(() => call(path));
}

/** The errno of a call on another thread is out of reach. */
async function change(action: string, call: () => Promise<number>): Promise<void> {
  if (await offload(call) !== 0) throw new Refusal("invalid_argument", `cannot ${action}`);
}

export function stat(path: string): Promise<Deno.FileInfo> {
  return onFile(path, Deno.stat);
}

export function lstat(path: string): Promise<Deno.FileInfo> {
  return hasEscapes(path) ? viaAlias(path, Deno.stat, O_NOFOLLOW) : offload(() => Deno.lstat(path));
}

export function chown(path: string, uid: number, gid: number): Promise<void> {
  return onFile(path, (name) => Deno.chown(name, uid, gid));
}

export function openForReading(path: string): Promise<Deno.FsFile> {
  return onFile(path, Deno.open);
}

/** Empties the file, or makes it. */
export async function create(path: string, mode: number): Promise<Deno.FsFile> {
  // If this fails, the file is there already or the open fails too.
  if (hasEscapes(path)) await offload(() => libc().mknodAsync(cPath(path), S_IFREG | mode, 0n));
  return await onFile(path, (name) => Deno.open(name, { write: true, create: true, truncate: true, mode }));
}

export function mkdir(path: string, mode: number): Promise<void> {
  if (!hasEscapes(path)) return offload(() => Deno.mkdir(path, { mode }));
  return change(`make '${path}'`, () => libc().mkdirAsync(cPath(path), mode));
}

export function rename(from: string, to: string): Promise<void> {
  if (!hasEscapes(from) && !hasEscapes(to)) return offload(() => Deno.rename(from, to));
  return change(`move '${from}' to '${to}'`, () => libc().renameAsync(cPath(from), cPath(to)));
}

/** With all that lies below it. A missing path is no fault. */
export async function remove(path: string): Promise<void> {
  if (!hasEscapes(path)) return await offload(() => Deno.remove(path, { recursive: true })).catch(ignoreMissing);
  const info = await lstat(path).catch(ignoreMissing);
  if (info?.isDirectory) { for (const entry of await readDirectory(path)) await remove(entry.path); }
  if (info) await change(`remove '${path}'`, () => libc().removeAsync(cPath(path)));
}

/** Where a link leads in the end or, if it dangles or loops, where it points. */
export async function linkTarget(path: string): Promise<string> {
  const buffer = new Uint8Array(PATH_MAX);
  if (await offload(() => libc().realpathAsync(cPath(path), buffer))) return textAt(buffer, 0);
  const length = checked(`read the link '${path}'`, libc().readlink(cPath(path), buffer, BigInt(buffer.length)));
  return posix.resolve(posix.dirname(path), pathText(buffer.subarray(0, length)));
}

export interface DirectoryEntry {
  path: string;
  /** False for a link to one. */
  isDirectory: boolean;
}

export async function readDirectory(directory: string): Promise<DirectoryEntry[]> {
  using cleanUp = new DisposableStack();
  const fd = cleanUp.adopt(openDescriptor(directory, O_RDONLY | O_DIRECTORY), libc().close);
  const buffer = new Uint8Array(LISTING_STEP_BYTES);
  const view = new DataView(buffer.buffer);
  const entries: DirectoryEntry[] = [];
  for (let length; (length = await offload(() => libc().getdentsAsync(fd, buffer, BigInt(buffer.length)))) !== 0;) {
    // Once more on this thread, where its errno can be read.
    if (length < 0) length = checked(`list '${directory}'`, libc().getdents64(fd, buffer, BigInt(buffer.length)));
    for (let offset = 0; offset < length; offset += view.getUint16(offset + DIRENT.length, true)) {
      const name = textAt(buffer, offset + DIRENT.name);
      if (name === "." || name === "..") continue;
      const [path, type] = [posix.join(directory, name), buffer[offset + DIRENT.type]];
      const info = type === DT_UNKNOWN ? await lstat(path).catch(ignoreMissing) : undefined;
      entries.push({ path, isDirectory: info?.isDirectory ?? type === DT_DIR });
    }
  }
  return entries;
}

function textAt(buffer: Uint8Array, offset: number): string {
  return pathText(buffer.subarray(offset, buffer.indexOf(0, offset)));
}
