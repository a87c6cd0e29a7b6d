import type { Settings } from "../../cli/settings.ts";
import { allFinished, type Progress } from "./cache.ts";
import { ensureFirecracker } from "./firecracker.ts";
import { ensureGuestAssets } from "./guest-assets.ts";

/** Fills the cache with all that a server with these settings needs. The system's packages come first. */
export async function fillCacheForServing(settings: Settings, progress: Progress): Promise<void> {
  const { cacheDir, hypervisor, firecracker } = settings;
  const jobs: Promise<unknown>[] = [ensureGuestAssets({ cacheDir, progress })];
  if (hypervisor !== "qemu") jobs.push(ensureFirecracker({ cacheDir, progress, firecrackerPath: firecracker }));
  await allFinished(jobs);
}
