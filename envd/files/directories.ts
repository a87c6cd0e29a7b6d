import { posix } from "node:path";
import { errnoName, ignoreMissing, Refusal } from "../errors.ts";
import type { User } from "../users.ts";
import { chown, type DirectoryEntry, mkdir, readDirectory, stat } from "./fs.ts";

/** Follows links. */
export function statIfExists(path: string): Promise<Deno.FileInfo | undefined> {
  return stat(path).catch(ignoreMissing);
}

export async function requireDirectory(path: string): Promise<void> {
  const info = await statIfExists(path);
  if (!info) throw new Refusal("not_found", `path '${path}' does not exist`);
  if (!info.isDirectory) throw notADirectory(path);
}

function notADirectory(path: string): Refusal {
  return new Refusal("invalid_argument", `path '${path}' is not a directory`);
}

/** Makes whatever is missing of a path, owned by `user`. Says whether the last directory was missing. */
export async function ensureDirectory(path: string, user: User): Promise<boolean> {
  const info = await statIfExists(path);
  if (info?.isDirectory) return false;
  if (info) throw notADirectory(path);
  await ensureDirectory(posix.dirname(path), user);
  try {
    await mkdir(path, 0o755);
  } catch (error) {
    // Concurrent uploads race to make the same parents.
    if ((await statIfExists(path))?.isDirectory) return false;
    throw error;
  }
  await giveTo(user, path);
  return true;
}

export async function giveTo({ uid, gid }: User, path: string): Promise<void> {
  await chown(path, uid, gid).catch((error) => {
    // Some mounts have no notion of owners.
    if (!["EPERM", "ENOSYS", "ENOTSUP", "EOPNOTSUPP"].includes(errnoName(error) ?? "")) throw error;
  });
}

/** Yields what lies up to `depth` levels below a directory: depth first, by name, never through an inner link. */
export async function* walk(directory: string, depth: number): AsyncGenerator<DirectoryEntry> {
  // A directory may vanish at any point.
  const entries = await readDirectory(directory).catch(ignoreMissing) ?? [];
  for (const entry of entries.sort((a, b) => a.path < b.path ? -1 : 1)) {
    yield entry;
    if (entry.isDirectory && depth > 1) yield* walk(entry.path, depth - 1);
  }
}
