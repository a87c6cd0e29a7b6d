/** The disks of attached drives. */
import * as vmm from "../../vmm/index.ts";
import type { Caller } from "../teams/teams.ts";
import { cacheKey, chainCache, EVERY_TEAM } from "./cache.ts";
import { imageSource } from "./image-source.ts";
import { type BuildParts, openWorkspace } from "./job.ts";
import { madeOnce } from "./made-once.ts";

const MANIFEST_TIMEOUT_MS = 120_000;
const EMPTY_IMAGE: vmm.Image = { settings: { env: {} }, layers: [], [Symbol.dispose]() {} };

/** Without an image, it is empty. */
export interface DriveSource {
  image?: string;
  sizeBytes?: number;
}

export async function diskOfDrive(
  parts: BuildParts,
  caller: Caller,
  { image: name, sizeBytes }: DriveSource,
  hold: vmm.LayerHold,
): Promise<vmm.RootDisk> {
  const source = name === undefined ? undefined : imageSource(parts.registries, caller, name);
  using image = await source?.open(AbortSignal.timeout(MANIFEST_TIMEOUT_MS)) ?? EMPTY_IMAGE;
  const key = cacheKey("drive", image.layers.map(({ diffId }) => diffId), sizeBytes);
  const { disk } = await madeOnce(parts, caller.teamId, key, hold, async (signal) => {
    await using workspace = await openWorkspace({ parts, hold, signal }, () => {});
    const chains = chainCache(parts, parts.conversions, source?.cacheOwner ?? EVERY_TEAM, hold, signal);
    const made = await vmm.diskOfImage(image, sizeBytes, chains, workspace);
    const { stack: layers, ...size } = made;
    return vmm.imageManifest({ vcpus: 0, memoryMiB: 0 }, { layers, ...size }, { user: "root", env: {} });
  });
  return disk;
}
