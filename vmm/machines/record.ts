import type { GuestIdentity } from "../../envd/wire.ts";
import type { Shape } from "../hypervisor/hypervisor.ts";
import type { Stack } from "../layers/layer-id.ts";
import type { EgressPolicy } from "../network/network.ts";
import type { SharedMount } from "../network/volume-gate.ts";
import type { AttachedDrive, DiskImage, Origin, RootDisk } from "../snapshots/manifest.ts";
import { ifExists } from "../sys/files.ts";

export const RECORD_VERSION = 1;
/** A release that knows no drives must not adopt a VM that has some. */
export const RECORD_VERSION_WITH_DRIVES = 2;

/** All that the next server needs to adopt a VM, kept in its jail's home. The disk's layers are the daemon's to know. */
export interface MachineRecord {
  version: typeof RECORD_VERSION | typeof RECORD_VERSION_WITH_DRIVES;
  pid: number;
  slotIndex: number;
  shape: Shape;
  /** The part of `shape` that the guest has online. Without it, all. */
  size?: Shape;
  identity: GuestIdentity;
  egress: EgressPolicy;
  disk: Omit<RootDisk, "layers">;
  /** What the next memory layer goes on top of. */
  memoryBase: Stack;
  tools: DiskImage;
  guestKernel: string;
  origin: Origin;
  /** As they were at its start. */
  drives?: AttachedDrive[];
  /** Empty for a guest that only has those of its snapshot left, which get errors. */
  sharedMounts?: readonly SharedMount[];
  /** What the operator's hooks know this run by, if they were told of it. */
  instanceId?: string;
}

/** Synchronous, since the run directory is in RAM. */
export function writeRecord(home: string, record: MachineRecord): void {
  Deno.writeTextFileSync(`${home}/machine.new`, JSON.stringify(record), { mode: 0o600 });
  Deno.renameSync(`${home}/machine.new`, `${home}/machine.json`);
}

/** A jail has no record until its guest is ready. */
export async function readRecord(home: string): Promise<MachineRecord | undefined> {
  const text = await ifExists(Deno.readTextFile(`${home}/machine.json`));
  const record: MachineRecord | undefined = text === undefined ? undefined : JSON.parse(text);
  if (record && ![RECORD_VERSION, RECORD_VERSION_WITH_DRIVES].includes(record.version)) {
    // Sweeping it would end a sandbox.
    throw new Error(`A newer Brood started the VM in ${home}. Start that release again.`);
  }
  return record;
}
