/** A VM's attached drives: their stacks on the host, and their mounts in the guest. */
import { TOOLS_MOUNT } from "../../envd/wire.ts";
import type { DrivePath } from "../hypervisor/hypervisor.ts";
import type { Compactor } from "../snapshots/compactor.ts";
import type { LayerHold } from "../snapshots/layer-store.ts";
import type { AttachedDrive } from "../snapshots/manifest.ts";
import type { Storage } from "../storage/client/storage.ts";
import { VmmError } from "../sys/errors.ts";
import { settleAll } from "../sys/settle.ts";
import type { GuestDisk } from "./trim.ts";

/** Each takes an interrupt line, and Firecracker has about this many to spare. */
export const MAX_DRIVES = 12;

type DriveParts = { storage: Storage; compactor: Compactor };

/** Runs a program as root in the guest. */
export type RunInGuest = (command: string[]) => Promise<{ exitCode: number; output: string }>;

// Takes four arguments for each drive. Nothing that a user wrote is ever part of a script's text.
const MOUNT_SCRIPT = `
staging=/dev/.brood-drive
while [ $# -gt 0 ]; do
  device=$1 options=$2 path=$3 part=$4
  shift 4
  mkdir -p $staging "$path" && mount -t ext4 -o $options $device $staging || exit
  # Any user may fill a drive that starts empty.
  [ "\${options%%,*} $(ls -A $staging)" != "rw lost+found" ] || chmod 1777 $staging
  shown=$(realpath "$staging/$part" 2>/dev/null)
  case $shown/ in $staging/*) ;; *) shown= ;; esac
  [ -d "$shown" ] || { echo "the drive for $path has no directory $part"; exit 1; }
  mount -o bind "$shown" "$path" && umount $staging && rmdir $staging || exit
done`;

// Unlike a sync, this also empties the journal, which a read-only mount of a copy could not replay.
const FLUSH_SCRIPT = `for path; do fsfreeze --freeze "$path" && fsfreeze --unfreeze "$path"; done`;

/** The storage daemon gives an owner one writable disk, so each writable drive has an owner of its own. */
function ownerOf(machineId: string, index: number): string {
  return `${machineId}/${index}`;
}

/** The root disk and the tools drive are vda and vdb. */
function deviceOf(index: number): string {
  return `/dev/vd${"cdefghijklmnopqrstuvwxyz"[index]}`;
}

export function writableDisksOf(
  machineId: string,
  { disk, drives = [] }: { disk: { baseDepth: number }; drives?: readonly AttachedDrive[] },
): GuestDisk[] {
  const attached = drives.flatMap(({ mount, readOnly, baseDepth }, index) =>
    mount && !readOnly ? [{ owner: ownerOf(machineId, index), device: deviceOf(index), baseDepth }] : []
  );
  return [{ owner: machineId, device: "/dev/vda", baseDepth: disk.baseDepth }, ...attached];
}

export function machineIdOf(storageOwner: string): string {
  return storageOwner.split("/")[0];
}

/** Every VM with the same read-only drive gets the same file, and so shares its pages on the host. */
export function openDrives(
  { storage, compactor }: DriveParts,
  machineId: string,
  drives: readonly AttachedDrive[],
  hold: LayerHold,
): Promise<DrivePath[]> {
  return settleAll(drives.map(async ({ layers, sizeBytes, readOnly }, index) => {
    if (readOnly) return { readOnly, path: await storage.openImage(machineId, layers, sizeBytes) };
    const stack = compactor.shorten(layers);
    hold.add(stack);
    return { readOnly, path: await storage.openDisk(ownerOf(machineId, index), stack, sizeBytes) };
  }));
}

/** The drives as they are now. Their layers are added to `hold`, and are not yet synced. */
export function sealDrives(
  { storage, compactor }: DriveParts,
  machineId: string,
  drives: readonly AttachedDrive[],
  hold: LayerHold,
): Promise<AttachedDrive[]> {
  return settleAll(drives.map(async (drive, index) => {
    if (drive.readOnly) return drive;
    const layers = compactor.shorten(await storage.sealDisk(ownerOf(machineId, index), hold.fresh()));
    hold.add(layers);
    return { ...drive, layers };
  }));
}

export async function releaseDrives(storage: Storage, machineId: string, count = 0): Promise<void> {
  await settleAll(Array.from({ length: count }, (_, index) => storage.release(ownerOf(machineId, index))));
}

export async function mountDrives(run: RunInGuest, drives: readonly AttachedDrive[]): Promise<void> {
  const mounts = drives.flatMap(({ mount, readOnly }, index) => {
    const device = deviceOf(index);
    return mount ? [[device, readOnly ? "ro,noload" : "rw,noatime,discard", mount.path, mount.subPath ?? "."]] : [];
  });
  if (mounts.length === 0) return;
  // A drive may be mounted inside another, which must then come first.
  const { exitCode, output } = await run(
    busyboxScript(MOUNT_SCRIPT, mounts.sort((a, b) => a[2].length - b[2].length).flat()),
  );
  if (exitCode !== 0) throw new VmmError("invalid", `The guest cannot mount its drives: ${JSON.stringify(output)}`);
}

/** Has the guest write out what it has cached of the writable ones. */
export async function flushDrives(run: RunInGuest, drives: readonly AttachedDrive[]): Promise<void> {
  const paths = drives.flatMap(({ mount, readOnly }) => mount && !readOnly ? [mount.path] : []);
  if (paths.length === 0) return;
  const { exitCode, output } = await run(busyboxScript(FLUSH_SCRIPT, paths));
  if (exitCode !== 0) throw new VmmError("unavailable", `The guest cannot flush its drives: ${JSON.stringify(output)}`);
}

/** Busybox's shell prefers its own commands to the image's. */
export function busyboxScript(text: string, args: string[]): string[] {
  return [`${TOOLS_MOUNT}/bin/busybox`, "sh", "-c", text, "sh", ...args];
}
