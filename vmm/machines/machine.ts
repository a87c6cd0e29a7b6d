import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { GuestIdentity } from "../../envd/wire.ts";
import type { Drives, Hypervisor, PendingCapture, RestoreSource, Shape } from "../hypervisor/hypervisor.ts";
import { consoleTail } from "../jails/console.ts";
import type { Ending } from "../jails/ending.ts";
import type { Jails } from "../jails/jails.ts";
import type { LayerId, Stack } from "../layers/layer-id.ts";
import type { EgressPolicy } from "../network/network.ts";
import { GuestControl } from "../runners/guest-control.ts";
import { DESTROYED, type VmProcess } from "../runners/runners.ts";
import type { Compactor } from "../snapshots/compactor.ts";
import type { LayerHold, LayerStore } from "../snapshots/layer-store.ts";
import { layersOf, type Manifest, MANIFEST_VERSION, type SavedMemory } from "../snapshots/manifest.ts";
import type { Storage } from "../storage/client/storage.ts";
import { VmmError } from "../sys/errors.ts";
import { anonymousBytesOfProcess } from "../sys/process-usage.ts";
import { settleAll } from "../sys/settle.ts";
import { endPhase } from "../sys/trace.ts";
import type { CaptureQueue } from "./capture-queue.ts";
import type { MemoryWriters } from "./memory-writers.ts";
import { type MachineRecord, writeRecord } from "./record.ts";
import { UsageHistory } from "./usage-history.ts";

/** A guest that stood still for longer than this gets the time before anyone goes on. */
const LONG_STALL_MS = 250;
/** A freeze waits for the disk, which may wait for a registry. After this long it no longer holds up other captures. */
const SLOW_FREEZE_MS = 10_000;

/** By then the guest's kernel has written out, unasked, all that was in its cache. */
const GUEST_WRITEBACK_MS = 40_000;

export interface MachineParts {
  hypervisor: Hypervisor;
  jails: Jails;
  storage: Storage;
  layers: LayerStore;
  compactor: Compactor;
  captures: CaptureQueue;
  memoryWriters: MemoryWriters;
  guestTimeoutMs: number;
  log: Logger;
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

/** One VM with a guest in it. Callers take turns: no two of its methods may run at once, `destroy` aside. */
export class Machine {
  readonly usage: UsageHistory;
  /** Aborts when the VM is destroyed or dies. */
  readonly gone: AbortSignal;
  /** Asked just before a pause: whether commands' output is on its way to any client. */
  hasOutputReaders?: () => boolean;
  readonly #gone = new AbortController();
  #guest?: GuestControl;
  #destroying?: Promise<void>;
  #frozenAtMs?: number;
  #diskFrozen = false;
  #isUnresponsive = false;

  /** `resources` releases all that the VM uses. */
  constructor(
    private readonly parts: MachineParts,
    readonly jail: VmProcess,
    private record: MachineRecord,
    private readonly resources: AsyncDisposable,
  ) {
    this.usage = new UsageHistory(() => jail.runner.metrics(jail.id, this.identity.accessToken));
    this.gone = this.#gone.signal;
    if (jail.exited.aborted) this.#gone.abort(jail.exited.reason);
    else jail.exited.addEventListener("abort", () => this.#gone.abort(jail.exited.reason));
  }

  /** For the occasional request. Those that every guest gets are its runner's to make. */
  get guest(): GuestControl {
    const isEmulated = this.parts.hypervisor.identity.accelerator === "tcg";
    return this.#guest ??= new GuestControl(this.address, this.gone, this.parts.guestTimeoutMs, isEmulated);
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
    const { isFrozen } = this;
    this.#frozenAtMs = undefined;
    await this.jail.runner.handshake(this.id, identity, isFrozen);
    this.#update({ identity });
  }

  async setEgress(egress: EgressPolicy): Promise<void> {
    if (isDeepStrictEqual(egress, this.record.egress)) return;
    await this.jail.runner.setPolicy(this.id, egress);
    this.#update({ egress });
  }

  /** Restores a guest that nobody has asked for yet, and leaves it frozen until its handshake. */
  async restoreAhead(drives: Drives, source: RestoreSource): Promise<void> {
    await this.jail.runner.restoreAhead(this.id, drives, source);
    this.#frozenAtMs = performance.now();
  }

  /** Stops the guest. After a failure it is as it was. */
  async freeze({ flush = false } = {}): Promise<void> {
    const wasFrozen = this.isFrozen;
    this.#frozenAtMs ??= performance.now();
    try {
      await this.jail.runner.freeze(this.id, flush);
    } catch (error) {
      // The hypervisor may have stopped it before it failed.
      if (!wasFrozen) await this.jail.runner.thaw(this.id).then(() => this.#frozenAtMs = undefined, () => {});
      throw error;
    }
  }

  /** Lets a frozen guest go on as the same sandbox. A guest that will not take the time runs on regardless. */
  async thaw(): Promise<void> {
    await this.jail.runner.thaw(this.id);
    const stallMs = performance.now() - (this.#frozenAtMs ?? Infinity);
    this.#frozenAtMs = undefined;
    // An envd that ignored one request is asked again, but not waited for.
    const waitsForGuest = !this.#isUnresponsive;
    this.#isUnresponsive = false;
    const diskThawed = this.#diskFrozen && this.guest.ask("thawDisk").then(() => this.#diskFrozen = false, () => {});
    if (waitsForGuest) await diskThawed;
    const clockSet = this.guest.setClock().catch(() => {});
    if (waitsForGuest && stallMs > LONG_STALL_MS) await clockSet;
  }

  /** Undoes whatever a transition that was cut short had done to the guest. */
  async recover(): Promise<void> {
    await this.jail.runner.thaw(this.id);
    this.#frozenAtMs = undefined;
    this.guest.ask("thawDisk").then(() => this.guest.setClock()).catch(() => {});
  }

  /** Saves what changed, memory and disk at one instant. After a failure the guest runs on and nothing is lost. */
  async capture({ memory, stayFrozen = false, needsFlush = false, tenant = "" }: CaptureOptions): Promise<Capture> {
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
        : await this.#captureDisk(hold, stayFrozen, needsFlush);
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
    const ending = await this.parts.jails.diagnose(this.id);
    const damage = ending.reason === "host_fault" && await this.parts.storage.damageIn(this.layers).catch(() => "");
    return damage ? { ...ending, detail: damage } : ending;
  }

  /** Ends the VM and releases all that it used. Idempotent. */
  destroy(): Promise<void> {
    this.#gone.abort(DESTROYED);
    return this.#destroying ??= Promise.resolve(this.resources[Symbol.asyncDispose]());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.destroy();
  }

  async #captureDisk(
    hold: LayerHold,
    stayFrozen: boolean,
    needsFlush: boolean,
  ): Promise<{ disk: Stack; memory?: undefined }> {
    this.#diskFrozen = true;
    const writtenOutAtMs = Date.now() + Math.min(GUEST_WRITEBACK_MS, this.parts.guestTimeoutMs);
    await this.guest.ask("freezeDisk").catch(async (err) => {
      this.#isUnresponsive = true;
      if (needsFlush || this.gone.aborted) throw err;
      this.parts.log.warn({ err, sandboxId: this.identity.sandboxId }, "Capturing a disk that its guest did not flush");
      await sleep(Math.max(0, writtenOutAtMs - Date.now()), undefined, { signal: this.gone });
    });
    await this.freeze({ flush: true });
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
    await this.freeze({ flush: true }).finally(() => clearTimeout(slowFreeze));
    const saveGuest = async (): Promise<PendingCapture> => {
      const pending = await this.jail.runner.capture(this.id);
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
    await this.jail.runner.acknowledge(this.id, pending.number);
    return stack;
  }

  #update(change: Partial<MachineRecord>): void {
    this.record = { ...this.record, ...change };
    writeRecord(this.jail.home, this.record);
  }
}
