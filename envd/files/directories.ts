import { posix } from "node:path";
import { errnoName, ignoreMissing, Refusal } from "../errors.ts";
import { offload } from "../sys/event-loop.ts";
import type { User } from "../users.ts";

/** Follows links. */
export function statIfExists(path: string): Promise<Deno.FileInfo | undefined> {
  return offload(() => Deno.stat(path)).catch(ignoreMissing);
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
    await offload(() => Deno.mkdir(path, { mode: 0o755 }));
  } catch (error) {
    // Concurrent uploads race to make the same parents.
    if (errnoName(error) === "EEXIST" && (await statIfExists(path))?.isDirectory) return false;
    throw error;
  }
  await giveTo(user, path);
  return true;
}

export async function giveTo({ uid, gid }: User, path: string): Promise<void> {
  await offload(() => Deno.chown(path, uid, gid)).catch((error) => {
    // Some mounts have no notion of owners.
    if (!["EPERM", "ENOSYS", "ENOTSUP", "EOPNOTSUPP"].includes(errnoName(error) ?? "")) throw error;
  });
}

/** Yields what lies up to `depth` levels below a directory: depth first, by name, never through an inner link. */
export async function* walk(directory: string, depth: number): AsyncGenerator<{ path: string; isDirectory: boolean }> {
  // A directory may vanish at any point.
  const entries = await offload(() => Array.fromAsync(Deno.readDir(directory))).catch(ignoreMissing) ?? [];
  for (const { name, isDirectory } of entries.sort((a, b) => a.name < b.name ? -1 : 1)) {
    const path = posix.join(directory, name);
    yield { path, isDirectory };
    if (isDirectory && depth > 1) yield* walk(path, depth - 1);
  }
}
