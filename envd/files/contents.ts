/** Reads and writes whole files as streams. */
import { posix } from "node:path";
import { Refusal } from "../errors.ts";
import type { ByteSource } from "../http/byte-reader.ts";
import { offload } from "../sys/event-loop.ts";
import { countBuffer } from "../sys/garbage.ts";
import { rootDisk } from "../sys/root-disk.ts";
import type { User } from "../users.ts";
import { ensureDirectory, giveTo, statIfExists } from "./directories.ts";
import { filesystemOf } from "./filesystem-info.ts";
import { create } from "./fs.ts";

export const READ_STEP_BYTES = 64 * 1024;

/** Opening a FIFO or a device could block for ever, and reading one might never end. */
function checkRegular(path: string, info: Deno.FileInfo): void {
  if (info.isFile) return;
  throw new Refusal("invalid_argument", `path '${path}' is ${info.isDirectory ? "a directory" : "not a regular file"}`);
}

export async function statRegularFile(path: string): Promise<Deno.FileInfo> {
  const info = await statIfExists(path);
  if (!info) throw new Refusal("not_found", `path '${path}' does not exist`);
  checkRegular(path, info);
  return info;
}

/** Reads on from the file's position, to its end or for `length` bytes. */
export function contentsOf(file: Deno.FsFile, length: number = Infinity): ByteSource {
  return async () => {
    if (length === 0) return undefined;
    const buffer = new Uint8Array(Math.min(length, READ_STEP_BYTES));
    countBuffer(buffer.length);
    const count = await offload(() => file.read(buffer));
    if (count === null) return undefined;
    length -= count;
    return buffer.subarray(0, count);
  };
}

/** Empties or creates a file, with its parents, and gives it to `user`. An existing file keeps its inode and mode. */
export async function openForWriting(path: string, user: User): Promise<Deno.FsFile> {
  const existing = await statIfExists(path);
  if (existing) checkRegular(path, existing);
  else await ensureDirectory(posix.dirname(path), user);
  using undo = new DisposableStack();
  const file = undo.use(await create(path, 0o644));
  if (existing?.uid !== user.uid || existing.gid !== user.gid) await giveTo(user, path);
  undo.move();
  return file;
}

/** A trip to another thread costs more than a write to the page cache, so only a write that may block makes one. */
export async function copyInto(file: Deno.FsFile, path: string, source: ByteSource): Promise<void> {
  const { isNetwork } = filesystemOf(path);
  for (let bytes; (bytes = await source());) {
    let rest = bytes;
    while (rest.length > 0) {
      const mayBlock = isNetwork || rootDisk.mayBeFrozen;
      rest = rest.subarray(mayBlock ? await offload(() => file.write(rest)) : file.writeSync(rest));
    }
  }
}
