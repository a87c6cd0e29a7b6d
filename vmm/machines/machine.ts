import { isDeepStrictEqual } from "node:util";
import type { GuestIdentity } from "../../envd/wire.ts";
import type { Hypervisor, PendingCapture, Shape, Vm } from "../hypervisor/hypervisor.ts";
import { consoleTail } from "../jails/console.ts";
import { diagnose, type Ending } from "../jails/ending.ts";
import type { HostJail } from "../jails/host-jail.ts";
import type { LayerId, Stack } from "../layers/layer-id.ts";
import type { EgressPolicy } from "../network/network.ts";
import type { Compactor } from "../snapshots/compactor.ts";
import type { LayerHold, LayerStore } from "../snapshots/layer-store.ts";
import { layersOf, type Manifest, MANIFEST_VERSION, type SavedMemory } from "../snapshots/manifest.ts";
import type { Storage } from "../storage/client/storage.ts";
import { VmmError } from "../sys/errors.ts";
import { anonymousBytesOfProcess } from "../sys/process-usage.ts";
import { settleAll } from "../sys/settle.ts";
import { endPhase } from "../sys/trace.ts";
import type { CaptureQueue } from "./capture-queue.ts";
import { GuestControl } from "./guest-control.ts";
import type { MemoryWriters } from "./memory-writers.ts";
import { type MachineRecord, writeRecord } from "./record.ts";
import { UsageHistory } from "./usage-history.ts";

/** A guest that stood still for longer than this gets the time before anyone goes on. */
const LONG_STALL_MS = 250;
/** A freeze waits for the disk, which may wait for a registry. After this long it no longer holds up other captures. */
const SLOW_FREEZE_MS = 10_000;

export interface MachineParts {
  hypervisor: Hypervisor;
  storage: Storage;
  layers: LayerStore;
  compactor: Compactor;
  captures: CaptureQueue;
  memoryWriters: MemoryWriters;
  guestTimeoutMs: number;
}

export interface CaptureOptions {
  /** False captures the disk alone. */
  memory: boolean;
  /** For a pause: the guest stays frozen, to be destroyed once the capture is safe, or else thawed. */
  stayFrozen?: boolean;
  /** Whose turn in the queue of captures this takes. */
  tenant?: string;
}

/** A new snapshot. Its layers are safe from collection until it is disposed. */
export interface Capture extends Disposable {
  manifest: Manifest;
  /** Puts it on stable storage. A fork can skip this, since its children do not outlive the host either. */
  sync(): Promise<void>;
}

/** One VM with a guest in it. Callers take turns: no two of its methods may run at once, `destroy` aside. */
export class Machine {
  readonly guest: GuestControl;
  readonly usage: UsageHistory;
  /** Aborts when the VM is destroyed or dies. */
  readonly gone: AbortSignal;
  /** Asked just before a pause: whether commands' output is on its way to any client. */
  hasOutputReaders?: () => boolean;
  readonly #destroyed = new AbortController();
  #destroying?: Promise<void>;
  #frozenAtMs?: number;
  #diskFrozen = false;

  /** `resources` releases all that the VM uses. */
  constructor(
    private readonly parts: MachineParts,
    readonly jail: HostJail,
    private readonly vm: Vm,
    private record: MachineRecord,
    private readonly resources: AsyncDisposable,
  ) {
    this.guest = new GuestControl(jail.slot.guestAddress, jail.exited, parts.guestTimeoutMs);
    this.usage = new UsageHistory(jail.pid, () => this.guest.metrics(this.identity.accessToken));
    this.gone = AbortSignal.any([this.#destroyed.signal, jail.exited]);
  }

  get id(): string {
    return this.jail.id;
  }

  get identity(): GuestIdentity {
    return this.record.identity;
  }

  get shape(): Shape {
    return this.record.shape;
  }

  /** Where the host reaches the guest's ports. */
  get address(): string {
    return this.jail.slot.guestAddress;
  }

  /** What its next capture needs, beside the layers that the storage daemon has open for it. */
  get layers(): LayerId[] {
    return [...this.record.memoryBase, ...this.record.tools.layers];
  }

  get isFrozen(): boolean {
    return this.#frozenAtMs !== undefined;
  }

  async waitUntilBooted(): Promise<void> {
    if (await this.guest.answersInTime()) return;
    const printed = JSON.stringify(consoleTail(this.jail.home).trim().slice(-500));
    throw new VmmError("unavailable", `The guest did not boot. Its console ends: ${printed}`);
  }

  /** Gives the guest its own id, token, variables, clock and entropy. It can be adopted from then on. */
  async handshake(identity: GuestIdentity): Promise<void> {
    if (this.isFrozen) await this.vm.thaw();
    this.#frozenAtMs = undefined;
    await this.guest.handshake(identity);
    this.#update({ identity });
  }

  async setEgress(egress: EgressPolicy): Promise<void> {
    if (isDeepStrictEqual(egress, this.record.egress)) return;
    await this.jail.slot.setPolicy(egress);
    this.#update({ egress });
  }

  async freeze(): Promise<void> {
    this.#frozenAtMs ??= performance.now();
    await this.vm.freeze();
  }

  /** Lets a frozen guest go on as the same sandbox. A guest that will not take the time runs on regardless. */
  async thaw(): Promise<void> {
    await this.vm.thaw();
    const stallMs = performance.now() - (this.#frozenAtMs ?? Infinity);
    this.#frozenAtMs = undefined;
    if (this.#diskFrozen) await this.guest.ask("thawDisk").then(() => this.#diskFrozen = false, () => {});
    const clockSet = this.guest.setClock().catch(() => {});
    if (stallMs > LONG_STALL_MS) await clockSet;
  }

  /** Undoes whatever a transition that was cut short had done to the guest. */
  async recover(): Promise<void> {
    await this.vm.thaw();
    this.#frozenAtMs = undefined;
    this.guest.ask("thawDisk").then(() => this.guest.setClock()).catch(() => {});
  }

  /** Saves what changed, memory and disk at one instant. After a failure the guest runs on and nothing is lost. */
  async capture({ memory, stayFrozen = false, tenant = "" }: CaptureOptions): Promise<Capture> {
    const { layers, compactor } = this.parts;
    // Freezing flushes writes that the guest believes done, and they must not be refused.
    layers.assertRoom();
    using held = new DisposableStack();
    const hold = held.use(layers.hold());
    const { user, workdir, env } = this.record.identity;
    let manifest: Manifest;
    try {
      const saved = memory
        ? await this.#captureAll(hold, stayFrozen, tenant)
        : await this.#captureDisk(hold, stayFrozen);
      const disk = { ...this.record.disk, layers: compactor.shorten(saved.disk) };
      manifest = { version: MANIFEST_VERSION, shape: this.shape, disk, defaults: { user, workdir, env } };
      if (saved.memory) manifest.memory = saved.memory;
    } catch (error) {
      if (!this.gone.aborted) await this.thaw();
      throw error;
    }
    hold.add(layersOf(manifest));
    await compactor.consider(manifest.disk.layers, manifest.disk.baseDepth);
    await compactor.consider(manifest.memory?.layers ?? [], 1);
    held.move();
    return { manifest, sync: () => layers.sync(layersOf(manifest)), [Symbol.dispose]: () => hold[Symbol.dispose]() };
  }

  /** For a VM that died by itself. */
  async diagnose(): Promise<Ending> {
    const ending = await diagnose(this.jail.cgroup, consoleTail(this.jail.home));
    const damage = ending.reason === "host_fault" && await this.parts.storage.damageIn(this.layers).catch(() => "");
    return damage ? { ...ending, detail: damage } : ending;
  }

  /** Ends the VM and releases all that it used. Idempotent. */
  destroy(): Promise<void> {
    this.#destroyed.abort(new Error("The VM was destroyed"));
    return this.#destroying ??= Promise.resolve(this.resources[Symbol.asyncDispose]());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.destroy();
  }

  async #captureDisk(hold: LayerHold, stayFrozen: boolean): Promise<{ disk: Stack; memory?: undefined }> {
    this.#diskFrozen = true;
    await this.guest.ask("freezeDisk");
    await this.freeze();
    const disk = await this.#sealDisk(hold);
    if (!stayFrozen) await this.thaw();
    return { disk };
  }

  async #captureAll(
    hold: LayerHold,
    stayFrozen: boolean,
    tenant: string,
  ): Promise<{ disk: Stack; memory: SavedMemory }> {
    const { layers, captures, memoryWriters } = this.parts;
    const [layer, deviceState] = [hold.fresh(), hold.fresh()];
    const sizeBytes = this.shape.memoryMiB * 2 ** 20;
    using turn = await captures.enter(tenant, await anonymousBytesOfProcess(this.jail.pid), this.gone);
    using writer = await memoryWriters.take();
    const job = { path: layers.path(layer), sizeBytes, reserveBytes: layers.reserveBytes, writesThrough: stayFrozen };
    if (stayFrozen && this.hasOutputReaders?.()) await this.guest.holdOutput();
    endPhase("prepare");

    const slowFreeze = setTimeout(() => turn[Symbol.dispose](), SLOW_FREEZE_MS);
    await this.freeze().finally(() => clearTimeout(slowFreeze));
    const saveGuest = async (): Promise<PendingCapture> => {
      const pending = await this.vm.capture();
      if ("pid" in pending.pages) await writer.write({ ...job, pages: pending.pages });
      return pending;
    };
    const [pending, disk] = await settleAll([saveGuest(), this.#sealDisk(hold)]);
    endPhase("stall");

    const [savedState] = await settleAll([
      layers.writeDeviceState(deviceState, pending.deviceState),
      !stayFrozen && this.thaw(),
      "diffPath" in pending.pages && writer.write({ ...job, pages: pending.pages }),
    ]);
    const memoryLayers = await this.#stackMemory(layer, pending, hold);
    endPhase("write");
    const { tools, guestKernel, origin } = this.record;
    return { disk, memory: { layers: memoryLayers, ...savedState, tools, guestKernel, origin } };
  }

  async #sealDisk(hold: LayerHold): Promise<Stack> {
    const stack = await this.parts.storage.sealDisk(this.id, hold.fresh());
    hold.add(stack);
    return stack;
  }

  async #stackMemory(layer: LayerId, pending: PendingCapture, hold: LayerHold): Promise<Stack> {
    const base = this.parts.compactor.shorten(this.record.memoryBase);
    const stack = [...base, layer];
    hold.add(stack);
    // Recorded before the hypervisor may forget these pages: a crash in between only captures them twice.
    this.#update({ memoryBase: this.parts.hypervisor.memoryDiffBase === "restore" ? base : stack });
    await this.vm.acknowledge(pending.number);
    return stack;
  }

  #update(change: Partial<MachineRecord>): void {
    this.record = { ...this.record, ...change };
    writeRecord(this.jail.home, this.record);
  }
}
