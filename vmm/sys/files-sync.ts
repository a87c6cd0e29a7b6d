// Synchronous, so that no guest request is served between the steps of a change.

import { lstatSync } from "node:fs";

export function exists(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

/** Removes a file or a tree, if it is there. */
export function remove(path: string): void {
  try {
    Deno.removeSync(path, { recursive: true });
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
}

const UNFINISHED_SUFFIX = ".unfinished";

/** Whoever reads the file finds the old content or the new, even if we are killed. */
export function replaceFile(path: string, content: string | Uint8Array): void {
  const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
  Deno.writeFileSync(path + UNFINISHED_SUFFIX, bytes, { mode: 0o600 });
  Deno.renameSync(path + UNFINISHED_SUFFIX, path);
}

/** The names of the files that `replaceFile` has finished in a directory. */
export function finishedFilesIn(dir: string): string[] {
  return [...Deno.readDirSync(dir)].map(({ name }) => name).filter((name) => !name.endsWith(UNFINISHED_SUFFIX));
}
