/** What a sandbox with attached drives starts from: their disks, and a snapshot of its template that has the devices. */
import * as vmm from "../../vmm/index.ts";
import type { Caller } from "../teams/teams.ts";
import { awaitUnits, captureTemplate, type CommandLog, startUp } from "../templates/capture.ts";
import type { TaggedBuild } from "../templates/catalogue.ts";
import { startupOf } from "./base.ts";
import { startBuildMachine } from "./build-vm.ts";
import { BuildCache, cacheKey, chainCache, EVERY_TEAM } from "./cache.ts";
import { imageSource } from "./image-source.ts";
import { type BuildParts, openWorkspace } from "./job.ts";

const MANIFEST_TIMEOUT_MS = 120_000;
const EMPTY_IMAGE: vmm.Image = { settings: { env: {} }, layers: [], [Symbol.dispose]() {} };
const SILENT: CommandLog = { write() {}, output: () => ({ write() {}, [Symbol.dispose]() {} }) };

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
  const { disk } = await cached(parts, caller.teamId, key, hold, async (signal) => {
    await using workspace = await openWorkspace({ parts, hold, signal }, () => {});
    const chains = chainCache(parts, parts.conversions, source?.cacheOwner ?? EVERY_TEAM, hold, signal);
    const made = await vmm.diskOfImage(image, sizeBytes, chains, workspace);
    const { stack: layers, ...size } = made;
    return vmm.imageManifest({ vcpus: 0, memoryMiB: 0 }, { layers, ...size }, { user: "root", env: {} });
  });
  return disk;
}

/**
 * A restored guest has the devices that it was booted with. So the template is booted again, once for each list of sizes,
 * with blank drives that it never mounts and whose place any others of those sizes can take.
 */
export function templateWithDevices(
  parts: BuildParts,
  teamId: string,
  template: TaggedBuild,
  drives: readonly vmm.AttachedDrive[],
  hold: vmm.LayerHold,
): Promise<vmm.Manifest> {
  const blanks = drives.map(({ sizeBytes, readOnly }) => ({ layers: [], baseDepth: 0, sizeBytes, readOnly }));
  const { hypervisor, cpu } = parts.host.origin;
  const key = cacheKey("devices", template.snapshotId, blanks, hypervisor, cpu);
  return cached(parts, teamId, key, hold, async (signal) => {
    const { shape, disk, defaults } = vmm.parseManifest(template.manifest);
    const job = { parts, teamId, templateId: template.template.id, hold, signal };
    const cold = vmm.withDrives({ version: vmm.MANIFEST_VERSION, shape, disk, defaults }, blanks);
    await using machine = await startBuildMachine(job, cold, vmm.OPEN_EGRESS);
    await awaitUnits(machine, SILENT, signal);
    const startup = await startupOf(job, template);
    if (startup) await startUp(machine, { ...startup, env: defaults.env, signal }, SILENT);
    using capture = await captureTemplate(machine);
    hold.add(vmm.layersOf(capture.manifest));
    return capture.manifest;
  });
}

/** Only what the cache lacks waits its turn among the team's builds. */
async function cached(
  parts: BuildParts,
  teamId: string,
  key: string,
  hold: vmm.LayerHold,
  make: (signal: AbortSignal) => Promise<vmm.Manifest>,
): Promise<vmm.Manifest> {
  const cache = new BuildCache(parts, { teamId, templateId: null }, hold);
  const found = await cache.find(key);
  if (found) return found.manifest;
  parts.queue.assertRoomFor(teamId);
  return await parts.queue.run(Symbol(), teamId, async (signal) => {
    signal.throwIfAborted();
    return (await cache.find(key) ?? await cache.keep(key, await make(signal))).manifest;
  }, key);
}
