import { settleAll } from "../sys/settle.ts";
import { Cache, type Progress } from "./cache.ts";
import { ensureGuestAssets } from "./ensure.ts";
import { fileServerPrograms } from "./file-server.ts";
import { ensureFirecracker } from "./firecracker.ts";

/** Fills the cache with all that a server with these settings needs. The system's packages come first. */
export async function fillCacheForServing(
  { cacheDir, hypervisor, firecracker }: { cacheDir: string; hypervisor: string; firecracker?: string },
  progress: Progress,
): Promise<void> {
  await settleAll([
    ensureGuestAssets({ cacheDir, progress }),
    new Cache(cacheDir, progress).ensure(fileServerPrograms()),
    hypervisor !== "qemu" && !firecracker && ensureFirecracker(cacheDir, progress),
  ]);
}
