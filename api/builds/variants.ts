/** A restored guest has the hardware that it was booted with. For other hardware, its template is booted again, once. */
import * as vmm from "../../vmm/index.ts";
import { awaitUnits, type CommandLog, startUp } from "../templates/capture.ts";
import type { TaggedBuild } from "../templates/catalogue.ts";
import { startupOf } from "./base.ts";
import { startBuildMachine } from "./build-vm.ts";
import { cacheKey } from "./cache.ts";
import type { BuildParts } from "./job.ts";
import { madeOnce } from "./made-once.ts";

const SILENT: CommandLog = { write() {}, output: () => ({ write() {}, [Symbol.dispose]() {} }) };

export interface Hardware {
  size: vmm.Shape;
  diskBytes: number;
  drives: readonly vmm.AttachedDrive[];
}

/** Its drives are blanks that it never mounts, whose place any others of those sizes can take. */
export function variantOf(
  parts: BuildParts,
  teamId: string,
  template: TaggedBuild,
  { size, diskBytes, drives }: Hardware,
  hold: vmm.LayerHold,
): Promise<vmm.Manifest> {
  const blanks = drives.map(({ sizeBytes, readOnly }) => ({ layers: [], baseDepth: 0, sizeBytes, readOnly }));
  const { hypervisor, cpu } = parts.host.origin;
  const key = cacheKey("variant", template.snapshotId, size.vcpus, size.memoryMiB, diskBytes, blanks, hypervisor, cpu);
  return madeOnce(parts, teamId, key, hold, async (signal) => {
    const original = vmm.bootedAs(vmm.parseManifest(template.manifest), size);
    const cold = vmm.withDrives({ ...original, disk: { ...original.disk, sizeBytes: diskBytes } }, blanks);
    const job = { parts, teamId, templateId: template.template.id, hold, signal };
    await using machine = await startBuildMachine(job, cold, vmm.OPEN_EGRESS);
    if (diskBytes > original.disk.sizeBytes) await machine.guest.ask("growDisk");
    await awaitUnits(machine, SILENT, signal);
    const startup = await startupOf(job, template);
    if (startup) await startUp(machine, { ...startup, env: original.defaults.env, signal }, SILENT);
    using capture = await machine.captureTemplate();
    hold.add(vmm.layersOf(capture.manifest));
    return capture.manifest;
  });
}
