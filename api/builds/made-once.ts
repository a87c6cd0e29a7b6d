import type { LayerHold, Manifest } from "../../vmm/index.ts";
import { BuildCache } from "./cache.ts";
import type { BuildParts } from "./job.ts";

/** For what a create needs made. Only what the cache lacks waits its turn among the team's builds. */
export async function madeOnce(
  parts: BuildParts,
  teamId: string,
  key: string,
  hold: LayerHold,
  make: (signal: AbortSignal) => Promise<Manifest>,
): Promise<Manifest> {
  const cache = new BuildCache(parts, { teamId, templateId: null }, hold);
  const found = await cache.find(key);
  if (found) return found.manifest;
  parts.queue.assertRoomFor(teamId);
  return await parts.queue.run(Symbol(), teamId, async (signal) => {
    signal.throwIfAborted();
    return (await cache.find(key) ?? await cache.keep(key, await make(signal))).manifest;
  }, key);
}
