import { constants } from "node:fs";
import { chmod, open, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { Chunks } from "./bytes.ts";

/** Resolves to undefined if the work fails because a file is not there. */
export async function ifExists<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if ((error as { code?: string }).code === "ENOENT") return undefined;
    throw error;
  }
}

export async function namesIn(dir: string, only: (entry: Deno.DirEntry) => boolean = () => true): Promise<string[]> {
  const names: string[] = [];
  // Only the names are kept: 400,000 whole entries stall the thread for the garbage collector.
  async function list(): Promise<void> {
    for await (const entry of Deno.readDir(dir)) if (only(entry)) names.push(entry.name);
  }
  await ifExists(list());
  return names;
}

/** Puts a file, or a directory's list of names, on stable storage. */
export async function syncPath(path: string): Promise<void> {
  using file = await Deno.open(path);
  await file.sync();
}

/** Readers see the old content or the new, even after a power cut. By default only the owner may read it. */
export async function writeDurably(path: string, content: string | Uint8Array | Chunks, mode = 0o600): Promise<void> {
  const partial = `${path}.${crypto.randomUUID()}.partial`;
  try {
    await writeFile(partial, content, { flag: "wx", mode: 0o600 });
    await chmod(partial, mode);
    await syncPath(partial);
    await Deno.rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true });
    throw error;
  }
  await syncPath(dirname(path));
}

/** Reads a file that a confined process wrote, and so might have replaced by a link, a pipe or something huge. */
export async function readUntrustedFile(path: string, maxBytes: number): Promise<Uint8Array> {
  await using file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const stat = await file.stat();
  if (!stat.isFile() || stat.size > maxBytes) throw new Error(`${path} is not a file of at most ${maxBytes} bytes`);
  const { buffer, bytesRead } = await file.read(new Uint8Array(stat.size), 0, stat.size, 0);
  return buffer.subarray(0, bytesRead);
}
