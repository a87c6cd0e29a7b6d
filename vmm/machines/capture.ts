/** Saving a running machine as a manifest. */
import type { Hypervisor, PendingCapture } from "../hypervisor/hypervisor.ts";
import type { LayerId, Stack } from "../layers/layer-id.ts";
import type { GuestControl } from "../runners/guest-control.ts";
import type { VmProcess } from "../runners/runners.ts";
import type { Compactor } from "../snapshots/compactor.ts";
import type { LayerHold, LayerStore } from "../snapshots/layer-store.ts";
import {
  type AttachedDrive,
  layersOf,
  type Manifest,
  MANIFEST_VERSION,
  type SavedMemory,
  withDrives,
} from "../snapshots/manifest.ts";
import type { Storage } from "../storage/client/storage.ts";
import { anonymousBytesOfProcess } from "../sys/process-usage.ts";
import { settleAll } from "../sys/settle.ts";
import { endPhase } from "../sys/trace.ts";
import type { CaptureQueue } from "./capture-queue.ts";
import { sealDrives } from "./drives.ts";
import type { MemoryWriters } from "./memory-writers.ts";
import type { MachineRecord } from "./record.ts";

/** A freeze waits for the disk, which may wait for a registry. After this long it no longer holds up other captures. */
const SLOW_FREEZE_MS = 10_000;

export interface CaptureParts {
  hypervisor: Hypervisor;
  storage: Storage;
  layers: LayerStore;
  compactor: Compactor;
  captures: CaptureQueue;
  memoryWriters: MemoryWriters;
}

export interface CaptureOptions {
  /** False captures the disk alone. */
  memory: boolean;
  /** For a pause: the guest stays frozen, to be destroyed once the capture is safe, or else thawed. */
  stayFrozen?: boolean;
  /** A disk alone is captured as after a power cut if the guest will not flush it. This makes that an error. */
  needsFlush?: boolean;
  /** Whose turn in the queue of captures this takes. */
  tenant?: string;
}

/** A new snapshot. Its layers are safe from collection until it is disposed. */
export interface Capture extends Disposable {
  manifest: Manifest;
  /** Puts it on stable storage. A fork can skip this, since its children do not outlive the host either. */
  sync(): Promise<void>;
}

/** What a capture needs of a machine. */
interface Source {
  jail: VmProcess;
  record: MachineRecord;
  drives: readonly AttachedDrive[];
  guest: GuestControl;
  gone: AbortSignal;
  hasOutputReaders?(): boolean;
  trimDisks(): Promise<void>;
  flushDrives(drives: readonly AttachedDrive[]): Promise<void>;
  freezeDisk(options: { needsFlush: boolean }): Promise<void>;
  freeze(options: { flush: boolean }): Promise<void>;
  thaw(): Promise<void>;
  setMemoryBase(stack: Stack): void;
}

/** The stacks of a guest's disks at one instant, and its memory at the same. */
interface Saved {
  disk: Stack;
  drives: AttachedDrive[];
  memory?: SavedMemory;
}

/** One capture under way. */
interface Job extends Required<CaptureOptions> {
  parts: CaptureParts;
  machine: Source;
  hold: LayerHold;
}

export async function capture(parts: CaptureParts, machine: Source, options: CaptureOptions): Promise<Capture> {
  const { memory, stayFrozen = false, needsFlush = false, tenant = "" } = options;
  const { layers, compactor } = parts;
  // Freezing flushes writes that the guest believes done, and they must not be refused.
  layers.assertRoom();
  using held = new DisposableStack();
  const hold = held.use(layers.hold());
  await machine.trimDisks();
  // A volume's content is also used without the memory that was captured with it.
  await machine.flushDrives(machine.drives.filter(({ isVolume }) => isVolume || !memory));
  let manifest: Manifest;
  try {
    const job = { parts, machine, hold, memory, stayFrozen, needsFlush, tenant };
    manifest = manifestOf(job, await (memory ? saveAll(job) : saveDisks(job)));
  } catch (error) {
    if (!machine.gone.aborted) await machine.thaw();
    throw error;
  }
  hold.add(layersOf(manifest));
  const writable = [manifest.disk, ...manifest.drives?.filter(({ readOnly }) => !readOnly) ?? []];
  for (const { layers, baseDepth } of writable) await compactor.consider(layers, baseDepth);
  // Not the manifest's stack: under QEMU the next capture replaces its top layer.
  if (memory) await compactor.consider(machine.record.memoryBase, 1);
  held.move();
  return { manifest, sync: () => layers.sync(layersOf(manifest)), [Symbol.dispose]: () => hold[Symbol.dispose]() };
}

function manifestOf({ parts, machine: { record } }: Job, saved: Saved): Manifest {
  const { shape, identity: { user, workdir, env } } = record;
  const disk = { ...record.disk, layers: parts.compactor.shorten(saved.disk) };
  const manifest = withDrives(
    { version: MANIFEST_VERSION, shape, disk, defaults: { user, workdir, env } },
    saved.drives,
  );
  if (record.size) manifest.size = record.size;
  if (saved.memory) manifest.memory = saved.memory;
  if (saved.memory && record.sharedMounts) manifest.hasSharedMounts = true;
  return manifest;
}

async function saveDisks(job: Job): Promise<Saved> {
  const { machine, needsFlush, stayFrozen } = job;
  await machine.freezeDisk({ needsFlush });
  await machine.freeze({ flush: true });
  const disks = await sealDisks(job);
  if (!stayFrozen) await machine.thaw();
  return disks;
}

async function saveAll(job: Job): Promise<Saved> {
  const { parts: { layers, captures, memoryWriters }, machine, hold, stayFrozen, tenant } = job;
  const { jail, record: { shape, tools, guestKernel, origin } } = machine;
  const [layer, deviceState] = [hold.fresh(), hold.fresh()];
  const sizeBytes = shape.memoryMiB * 2 ** 20;
  using turn = await captures.enter(tenant, await anonymousBytesOfProcess(jail.pid), machine.gone);
  using writer = await memoryWriters.take();
  const target = { path: layers.path(layer), sizeBytes, reserveBytes: layers.reserveBytes, writesThrough: stayFrozen };
  if (stayFrozen && machine.hasOutputReaders?.()) await machine.guest.holdOutput();
  endPhase("prepare");

  const slowFreeze = setTimeout(() => turn[Symbol.dispose](), SLOW_FREEZE_MS);
  await machine.freeze({ flush: true }).finally(() => clearTimeout(slowFreeze));
  const saveGuest = async (): Promise<PendingCapture> => {
    const pending = await jail.runner.capture(jail.id);
    if ("pid" in pending.pages) await writer.write({ ...target, pages: pending.pages });
    return pending;
  };
  const [pending, disks] = await settleAll([saveGuest(), sealDisks(job)]);
  endPhase("stall");

  const [savedState] = await settleAll([
    layers.writeDeviceState(deviceState, pending.deviceState),
    !stayFrozen && machine.thaw(),
    "diffPath" in pending.pages && writer.write({ ...target, pages: pending.pages }),
  ]);
  const memoryLayers = await stackMemory(job, layer, pending);
  endPhase("write");
  return { ...disks, memory: { layers: memoryLayers, ...savedState, tools, guestKernel, origin } };
}

async function sealDisks({ parts, machine: { jail, drives: attached }, hold }: Job): Promise<Saved> {
  const [disk, drives] = await settleAll([
    parts.storage.sealDisk(jail.id, hold.fresh()),
    sealDrives(parts, jail.id, attached, hold),
  ]);
  hold.add(disk);
  return { disk, drives };
}

async function stackMemory({ parts, machine, hold }: Job, layer: LayerId, pending: PendingCapture): Promise<Stack> {
  const base = parts.compactor.shorten(machine.record.memoryBase);
  const stack = [...base, layer];
  hold.add(stack);
  // Recorded before the hypervisor may forget these pages: a crash in between only captures them twice.
  machine.setMemoryBase(parts.hypervisor.memoryDiffBase === "restore" ? base : stack);
  await machine.jail.runner.acknowledge(machine.jail.id, pending.number);
  return stack;
}
