/** Gives a sandbox the size, the disk and the drives that it asks for. */
import * as vmm from "../../vmm/index.ts";
import type { Builds } from "../builds/builds.ts";
import type { Hardware } from "../builds/variants.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { invalid } from "../errors.ts";
import { sizesOf, type TaggedBuild } from "../templates/catalogue.ts";
import type { Context, Live } from "./context.ts";
import type { StartOptions } from "./peers.ts";
import { withinQuota } from "./quota.ts";

export interface SizeRequest {
  cpuCount?: number;
  memoryMB?: number;
}

export function wantedSize(present: vmm.Shape, { cpuCount, memoryMB }: SizeRequest = {}): vmm.Shape {
  return { vcpus: cpuCount ?? present.vcpus, memoryMiB: memoryMB ?? present.memoryMiB };
}

export function requireCanBecome(guest: Pick<vmm.Manifest, "shape" | "size">, size: vmm.Shape, remedy: string): void {
  const obstacle = vmm.whyCannotBecome(guest, size);
  if (!obstacle) return;
  throw invalid(`The sandbox cannot have ${size.vcpus} vCPUs and ${size.memoryMiB} MiB: ${obstacle}. ${remedy}.`);
}

/** What to start in place of `manifest`: itself, resized if need be, or a variant of its template. */
export async function fitHardware(
  builds: Builds,
  { teamId, found, manifest }: { teamId: string; found: TaggedBuild; manifest: vmm.Manifest },
  wanted: Hardware,
  hold: vmm.LayerHold,
): Promise<{ manifest: vmm.Manifest; start: StartOptions }> {
  const { size, diskBytes, drives: added } = wanted;
  if (diskBytes < manifest.disk.sizeBytes) {
    throw invalid(`diskSizeMB cannot be less than the template's ${sizesOf(manifest).diskSizeMb}`);
  }
  const [hasNewDrives, hasGrownDisk] = [added.length > 0, diskBytes > manifest.disk.sizeBytes];
  const withDrives = (base: vmm.Manifest): vmm.Manifest => vmm.withDrives(base, [...manifest.drives ?? [], ...added]);
  if (!manifest.memory) {
    const cold = { ...vmm.bootedAs(manifest, size), disk: { ...manifest.disk, sizeBytes: diskBytes } };
    return { manifest: withDrives(cold), start: { hasNewDrives, hasGrownDisk } };
  }

  const isResized = !vmm.isSameShape(size, vmm.sizeOf(manifest));
  const hasOtherDevices = hasNewDrives || hasGrownDisk;
  if (found.template.kind === "snapshot") {
    const remedy = "Take one with memory: false, or use a template";
    if (hasOtherDevices) {
      throw invalid(`A snapshot's memory has no device for a further drive or a larger disk. ${remedy}.`);
    }
    requireCanBecome(manifest, size, remedy);
  } else if (hasOtherDevices || (isResized && (!manifest.size || vmm.whyCannotBecome(manifest, size)))) {
    return { manifest: withDrives(await builds.variantOf(teamId, found, wanted, hold)), start: { hasNewDrives } };
  }
  return { manifest, start: isResized ? { size } : {} };
}

/** For a sandbox that is awake. */
export async function resizeSandbox(
  context: Context,
  { row, machine }: Required<Live>,
  asked: SizeRequest,
): Promise<SandboxRow> {
  const size = wantedSize(machine.size, asked);
  if (size.vcpus === row.cpuCount && size.memoryMiB === row.memoryMb) return row;
  requireCanBecome(machine.record, size, "A template that is built with maxCpuCount and maxMemoryMB can grow");
  const committing = await withinQuota(context, row.teamId, size, row);
  await context.host.machines.resize(machine, size);
  const event = { type: "updated", message: `Resized to ${size.vcpus} vCPUs and ${size.memoryMiB} MiB` } as const;
  return await committing((rows) => rows.commit(row, sizesOf(machine.record), event));
}
