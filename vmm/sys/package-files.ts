import { fileURLToPath } from "node:url";

/** Where what set-up makes is kept. */
export const DEFAULT_CACHE_DIR = "/var/cache/brood";

/** The absolute path of a file that ships with Brood, given its path in the repository. */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

/** Modules that run in a process or worker of their own. */
export const ENTRY_POINTS = {
  "main": "cli/main.ts",
  "make-disk": "vmm/assets/make-disk.ts",
  "proxy-thread": "api/proxy/thread.ts",
  "memory-writer": "vmm/machines/memory-writer.ts",
  "page-cache-worker": "vmm/storage/client/page-cache-worker.ts",
  "runner": "vmm/runners/thread.ts",
  "storage-daemon": "vmm/storage/daemon/main.ts",
  "unpack-layer": "vmm/images/unpack/main.ts",
} as const;

export function entryPoint(name: keyof typeof ENTRY_POINTS): string {
  return packageFile(ENTRY_POINTS[name]);
}

/** The command that runs an entry point in a new process. */
export function entryCommand(name: keyof typeof ENTRY_POINTS): string[] {
  return [Deno.execPath(), "run", "--allow-all", "--config", packageFile("deno.json"), entryPoint(name)];
}
