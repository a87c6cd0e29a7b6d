/** The drives and volumes of a sandbox, from its create to its end. */
import { posix } from "node:path";
import * as vmm from "../../vmm/index.ts";
import type { Builds } from "../builds/builds.ts";
import type { SandboxRow, VolumeMount } from "../db/schema/index.ts";
import { invalid } from "../errors.ts";
import type { Caller } from "../teams/teams.ts";
import type { PlannedMount } from "../volumes/drive-volumes.ts";
import type { MountRequest, Volumes } from "../volumes/volumes.ts";
import type { Context } from "./context.ts";

const RESERVED_PATHS = ["/proc", "/sys", "/dev", "/run", vmm.TOOLS_MOUNT];

export interface DriveRequest {
  driveID: string;
  /** Without it, the drive is empty. */
  source?: { image: string };
  readOnly?: boolean;
  mountPath?: string;
  subPath?: string;
  diskSizeMB?: number;
}

export interface MountRequests {
  volumeMounts?: MountRequest[];
  attachedDrives?: DriveRequest[];
}

export interface MountPlan {
  volumeMounts: PlannedMount[];
  /** Beside those that the manifest has. */
  drives: vmm.AttachedDrive[];
}

/** The drives' layers are added to `hold`. */
export async function planMounts(
  { builds, volumes }: { builds: Builds; volumes: Volumes },
  caller: Caller,
  { volumeMounts: wanted = [], attachedDrives = [] }: MountRequests,
  manifest: vmm.Manifest,
  hold: vmm.LayerHold,
): Promise<MountPlan> {
  const { mounts: volumeMounts, drives: added } = await volumes.plan(caller.teamId, wanted, hold);
  const inherited = manifest.drives ?? [];
  checkPaths([
    ...inherited.map(({ mount }) => mount!.path),
    ...wanted.map(({ path }) => path),
    ...attachedDrives.map(pathOf),
  ]);
  if (new Set(attachedDrives.map(({ driveID }) => driveID)).size < attachedDrives.length) {
    throw invalid("Two of attachedDrives have the same driveID");
  }
  if (inherited.length + added.length + attachedDrives.length > vmm.MAX_DRIVES) {
    throw invalid(`A sandbox may have ${vmm.MAX_DRIVES} drives at most`);
  }
  for (const request of attachedDrives) {
    const { driveID: name, source, readOnly = source !== undefined, subPath, diskSizeMB } = request;
    if (subPath !== undefined && (subPath.startsWith("/") || subPath.split("/").includes(".."))) {
      throw invalid(`The subPath of ${name} must be a relative path without ".."`);
    }
    const disk = await builds.driveOf(
      caller,
      { image: source?.image, sizeBytes: diskSizeMB && diskSizeMB * 2 ** 20 },
      hold,
    );
    added.push({ ...disk, readOnly, mount: { name, path: pathOf(request), subPath } });
  }
  return { volumeMounts, drives: added };
}

export function sharedMountsOf(mounts: readonly VolumeMount[]): vmm.SharedMount[] {
  return mounts.filter(({ mode }) => mode === "shared").map(({ volumeId, path, readOnly }) => ({
    volumeId,
    path,
    readOnly,
  }));
}

/** Hands what the sandbox has written back to its exclusive volumes: from its VM, alive or dead, or else its last pause. */
export async function saveVolumes({ rows, host, volumes, nodeId }: Context, row: SandboxRow): Promise<void> {
  if (!row.volumeMounts.some(({ mode }) => mode === "exclusive")) return;
  const machine = row.state === "running" ? host.machines.get(row.machineId) : undefined;
  if (machine) {
    using hold = host.layers.hold();
    await volumes.drives.save(row, await machine.saveDrives(hold), nodeId);
  } else if (row.state === "paused") {
    const snapshot = await rows.snapshotOf(row);
    await volumes.drives.save(row, vmm.parseManifest(snapshot.manifest).drives ?? [], snapshot.nodeId);
  }
}

function pathOf({ driveID, mountPath = `/mnt/${driveID}` }: DriveRequest): string {
  return mountPath;
}

function checkPaths(paths: string[]): void {
  const isWithin = (path: string, parent: string): boolean => `${path}/`.startsWith(`${parent}/`);
  for (const [at, path] of paths.entries()) {
    const refuse = (why: string): Error => invalid(`The mount path ${JSON.stringify(path)} ${why}`);
    if (path === "/" || posix.resolve("/", path) !== path) throw refuse("must be absolute, in normal form and not /");
    if (/\p{Cc}/u.test(path)) throw refuse("holds a control character");
    if (RESERVED_PATHS.some((reserved) => isWithin(path, reserved))) throw refuse("belongs to the system");
    const other = paths.slice(0, at).find((other) => isWithin(path, other) || isWithin(other, path));
    if (other) throw refuse(other === path ? "is used twice" : `overlaps ${JSON.stringify(other)}`);
  }
}
