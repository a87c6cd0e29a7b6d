import type { Settings } from "../../cli/settings.ts";
import { allFinished, type Progress } from "./cache.ts";
import { ensureGuestAssets } from "./ensure.ts";
import { ensureFirecracker } from "./firecracker.ts";

/** Fills the cache with all that a server with these settings needs. The system's packages come first. */
export async function fillCacheForServing(settings: Settings, progress: Progress): Promise<void> {
  const { cacheDir, hypervisor, firecracker } = settings;
  const jobs: Promise<unknown>[] = [ensureGuestAssets({ cacheDir, progress })];
  if (hypervisor !== "qemu") jobs.push(ensureFirecracker({ cacheDir, progress, firecrackerPath: firecracker }));
  await allFinished(jobs);
}
