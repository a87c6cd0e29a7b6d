/** A shared volume is stored as one file, which holds an ext4 filesystem. Only the host's kernel ever writes that. */
import { dirname } from "node:path";
import { explainFullDisk } from "../layers/disk-space.ts";
import { ifExists, syncPath } from "../sys/files.ts";
import { run } from "../sys/run.ts";

/** The version of the format is in the name. */
export function volumeImagePath(dir: string, id: string): string {
  return `${dir}/${id}.v1.ext4`;
}

/** An image that is not sparse takes all its space now, so a write to it can never fail on a full disk. */
export async function createVolumeImage(
  path: string,
  sizeBytes: number,
  { isSparse }: { isSparse: boolean },
): Promise<void> {
  await Deno.mkdir(dirname(path), { recursive: true, mode: 0o700 });
  (await Deno.open(path, { createNew: true, write: true, mode: 0o600 })).close();
  await run(isSparse ? ["truncate", `--size=${sizeBytes}`, path] : ["fallocate", `--length=${sizeBytes}`, path])
    .catch((error) => Promise.reject(explainFullDisk(error)));
  const extended = "nodiscard,lazy_itable_init=1,lazy_journal_init=1";
  await run(["mke2fs", "-q", "-t", "ext4", "-b", "4096", "-I", "256", "-m", "0", "-E", extended, path]);
  await syncPath(dirname(path));
}

export async function removeVolumeImage(path: string): Promise<void> {
  for (const file of [path, `${path}.used`]) await ifExists(Deno.remove(file));
}
