/** Reads and writes whole files as streams. */
import { posix } from "node:path";
import { Refusal } from "../errors.ts";
import type { ByteSource } from "../http/byte-reader.ts";
import { offload } from "../sys/event-loop.ts";
import { countBuffer } from "../sys/garbage.ts";
import type { User } from "../users.ts";
import { ensureDirectory, giveTo, statIfExists } from "./directories.ts";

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

export function openForReading(path: string): Promise<Deno.FsFile> {
  return offload(() => Deno.open(path));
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
  const file = undo.use(
    await offload(() => Deno.open(path, { write: true, create: true, truncate: true, mode: 0o644 })),
  );
  if (existing?.uid !== user.uid || existing.gid !== user.gid) await giveTo(user, path);
  undo.move();
  return file;
}

export async function copyInto(file: Deno.FsFile, source: ByteSource): Promise<void> {
  for (let bytes; (bytes = await source());) {
    let rest = bytes;
    while (rest.length > 0) rest = rest.subarray(await offload(() => file.write(rest)));
  }
}
