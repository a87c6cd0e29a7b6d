import { allFinished, type Progress } from "./cache.ts";
import { ensureFirecracker } from "./firecracker.ts";
import { ensureGuestAssets } from "./guest-assets.ts";

/** Fills the cache with all that a server with these settings needs. The system's packages come first. */
export async function fillCacheForServing(
  cacheDir: string,
  settings: Record<string, string>,
  progress: Progress,
): Promise<void> {
  const jobs: Promise<unknown>[] = [ensureGuestAssets({ cacheDir, progress })];
  if (settings.BROOD_HYPERVISOR !== "qemu") {
    jobs.push(ensureFirecracker({ cacheDir, progress, firecrackerPath: settings.BROOD_FIRECRACKER }));
  }
  await allFinished(jobs);
}
