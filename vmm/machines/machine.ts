import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { GuestIdentity } from "../../envd/wire.ts";
import type { Drives, RestoreSource, Shape } from "../hypervisor/hypervisor.ts";
import { consoleTail } from "../jails/console.ts";
import type { Ending } from "../jails/ending.ts";
import type { Jails } from "../jails/jails.ts";
import type { LayerId, Stack } from "../layers/layer-id.ts";
import type { CredentialSource, EgressPolicy } from "../network/network.ts";
import type { SharedMount } from "../network/volume-gate.ts";
import { GuestControl } from "../runners/guest-control.ts";
import { DESTROYED, type VmProcess } from "../runners/runners.ts";
import type { LayerHold } from "../snapshots/layer-store.ts";
import type { AttachedDrive, Manifest } from "../snapshots/manifest.ts";
import { sizeOf } from "../snapshots/sizes.ts";
import { VmmError } from "../sys/errors.ts";
import { endPhase } from "../sys/trace.ts";
import { Activity } from "./activity.ts";
import { type Capture, capture, type CaptureOptions, type CaptureParts } from "./capture.ts";
import { flushDrives, mountDrives, type RunInGuest, sealDrives, writableDisksOf } from "./drives.ts";
import { runInGuest, writeInGuest } from "./guest-commands.ts";
import type { MachineHooks } from "./hooks.ts";
import { dropGuestCaches, hasOutboundConnection } from "./idle-guest.ts";
import { type MachineRecord, writeRecord } from "./record.ts";
import { resizeGuest } from "./resize.ts";
import { mountShared } from "./shared-mounts.ts";
import { type GuestDisk, trimDisk } from "./trim.ts";
import { installAuthority, needsTrust, trustMark, withTrustVariables } from "./trust.ts";
import { UsageHistory } from "./usage-history.ts";

/** A guest that stood still for longer than this gets the time before anyone goes on. */
const LONG_STALL_MS = 250;

/** By then the guest's kernel has written out, unasked, all that was in its cache. */
const GUEST_WRITEBACK_MS = 40_000;

export interface MachineParts extends CaptureParts {
  jails: Jails;
  credentials: CredentialSource;
  guestTimeoutMs: number;
  hooks?: MachineHooks;
  log: Logger;
}

/** What a guest is to have mounted. */
export interface Mounts {
  /** Restored if it has memory, else booted. */
  manifest: Manifest;
  sharedMounts?: readonly SharedMount[];
  /** Its memory has them all mounted already, as after a pause. */
  hasSameVolumes?: boolean;
  /** The manifest's drives have taken the place of those that its memory was saved with. */
  hasNewDrives?: boolean;
}

/** One VM with a guest in it. Callers take turns: no two of its methods may run at once, `destroy` aside. */
export class Machine {
  readonly usage: UsageHistory;
  readonly activity: Activity = new Activity();
  /** Aborts when the VM is destroyed or dies. */
  readonly gone: AbortSignal;
  /** Asked just before a pause: whether commands' output is on its way to any client. */
  hasOutputReaders?: () => boolean;
  readonly #gone = new AbortController();
  #record: MachineRecord;
  #guest?: GuestControl;
  #destroying?: Promise<void>;
  #ending?: Ending;
  #frozenAtMs?: number;
  #diskFrozen = false;
  #isUnresponsive = false;

  /** `resources` releases all that the VM uses. */
  constructor(
    private readonly parts: MachineParts,
    readonly jail: VmProcess,
    record: MachineRecord,
    private readonly resources: AsyncDisposable,
  ) {
    this.#record = record;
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

  get record(): MachineRecord {
    return this.#record;
  }

  get identity(): GuestIdentity {
    return this.#record.identity;
  }

  get shape(): Shape {
    return this.#record.shape;
  }

  get size(): Shape {
    return sizeOf(this.#record);
  }

  /** Where the host reaches the guest's ports. */
  get address(): string {
    return this.jail.slot.guestAddress;
  }

  /** What its next capture needs, beside the layers that the storage daemon has open for it. */
  get layers(): LayerId[] {
    return [...this.#record.memoryBase, ...this.#record.tools.layers];
  }

  /** As they were at its start. */
  get drives(): readonly AttachedDrive[] {
    return this.#record.drives ?? [];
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
  async handshake(wanted: GuestIdentity): Promise<void> {
    const identity = needsTrust(this.#record.egress) ? withTrustVariables(wanted) : wanted;
    const { isFrozen } = this;
    this.#frozenAtMs = undefined;
    await this.jail.runner.handshake(this.id, identity, isFrozen);
    this.#update({ identity });
    this.activity.touch();
  }

  /** Tells the operator's hooks, if there are any, that the VM is about to run as this sandbox. Gives their kernel arguments. */
  async announce(sandboxId: string, isBoot: boolean, params?: Record<string, unknown>): Promise<string[]> {
    if (!this.parts.hooks || !sandboxId) return [];
    const instance = { sandboxId, instanceId: crypto.randomUUID() };
    // Written with the handshake, since a jail that has a record is taken to have a guest.
    this.#record = { ...this.#record, instanceId: instance.instanceId, identity: { ...this.identity, sandboxId } };
    const { address, jail: { slot: { namespacePath } } } = this;
    return await this.parts.hooks.beforeStart({ ...instance, isBoot, namespacePath, address, params });
  }

  /** Lets the guest reach its shared volumes, and no others. Call it before the guest runs. */
  async shareVolumes({ manifest, sharedMounts = [] }: Mounts): Promise<void> {
    if (sharedMounts.length === 0 && !(manifest.memory && manifest.hasSharedMounts)) return;
    // Written with the handshake, as in `announce`.
    this.#record = { ...this.#record, sharedMounts };
    await this.jail.runner.shareVolumes(this.id, sharedMounts);
  }

  async mount({ manifest: { memory, hasSharedMounts = false }, hasSameVolumes, hasNewDrives }: Mounts): Promise<void> {
    const { sharedMounts } = this.#record;
    const needsDrives = this.drives.length > 0 && (!memory || hasNewDrives);
    const needsShared = sharedMounts && !(memory && hasSameVolumes);
    const run = this.#runner(this.parts.guestTimeoutMs);
    if (needsDrives) await mountDrives(run, this.drives);
    if (needsShared) await mountShared(run, sharedMounts, hasSharedMounts);
    if (needsDrives || needsShared) endPhase("mount");
  }

  /** Safe to repeat. The caller sees to the VM's share of the host. */
  async resize(size: Shape): Promise<void> {
    const { id, shape, jail: { runner } } = this;
    await runner.limit(id, shape, size);
    await resizeGuest(this.#runner(this.parts.guestTimeoutMs), shape, size).catch(async (error) => {
      if (!this.gone.aborted) await runner.limit(id, shape, this.size);
      throw error;
    });
    this.#update({ size });
  }

  /** Gives the host what the guest has only cached. Best effort, and it may overlap other calls. */
  async reclaim(): Promise<void> {
    this.activity.noteReclaim();
    await dropGuestCaches(this.#runner(this.parts.guestTimeoutMs), this.shape.memoryMiB)
      .then(() => this.jail.runner.dropDiskCache(this.id)).catch(() => {});
    await this.trimDisks();
  }

  /** Frees the blocks of deleted files, if there are many. Best effort, and it may overlap other calls. */
  async trimDisks(disks: GuestDisk[] = writableDisksOf(this.id, this.#record)): Promise<void> {
    if (this.isFrozen || this.gone.aborted) return;
    const { storage, log } = this.parts;
    await Promise.all(
      disks.map((disk) =>
        trimDisk(storage, this.guest, disk)
          .catch((err) => log.debug({ err, sandboxId: this.identity.sandboxId }, "Cannot trim a disk"))
      ),
    );
  }

  /** False for a guest that will not say. It may overlap other calls. */
  hasOutboundConnection(): Promise<boolean> {
    return hasOutboundConnection(this.#runner(this.parts.guestTimeoutMs / 4)).catch(() => false);
  }

  /** The drives alone, on stable storage, without stopping the guest. It works on a VM that has died, too. */
  async saveDrives(hold: LayerHold): Promise<AttachedDrive[]> {
    const [_root, ...attached] = writableDisksOf(this.id, this.#record);
    await this.trimDisks(attached);
    await this.flushDrives(this.drives);
    const drives = await sealDrives(this.parts, this.id, this.drives, hold);
    await this.parts.layers.sync(drives.flatMap(({ layers }) => layers));
    // A volume gains a layer from each sandbox that writes to it.
    for (const { layers, baseDepth } of drives) await this.parts.compactor.consider(layers, baseDepth);
    return drives;
  }

  async setEgress(egress: EgressPolicy): Promise<void> {
    if (isDeepStrictEqual(egress, this.#record.egress)) return;
    await this.jail.runner.setPolicy(this.id, egress);
    this.#update({ egress });
  }

  /** Has the guest accept the certificates of its header rules' sites. One that will not still runs, and gives false. */
  async trustAuthority(): Promise<boolean> {
    if (!needsTrust(this.#record.egress)) return true;
    const { credentials, guestTimeoutMs, log } = this.parts;
    try {
      const { cert } = await credentials.authority();
      const mark = trustMark(cert);
      if (this.identity.env.BROOD_EGRESS_CA === mark.BROOD_EGRESS_CA) return true;
      const write = (path: string, text: string): Promise<void> =>
        writeInGuest(this, path, ReadableStream.from([Buffer.from(text)]), AbortSignal.timeout(guestTimeoutMs));
      await installAuthority(cert, this.#runner(guestTimeoutMs), write);
      const identity = withTrustVariables({ ...this.identity, env: { ...this.identity.env, ...mark } });
      await this.guest.setVariables(identity.env);
      this.#update({ identity });
      return true;
    } catch (err) {
      if (this.gone.aborted) throw err;
      log.warn({ err, sandboxId: this.identity.sandboxId }, "A guest did not take the certificate for header rules");
      return false;
    }
  }

  async reportEgress(): Promise<void> {
    await (this.#destroying ?? this.jail.runner.reportEgress(this.id));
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
  capture(options: CaptureOptions): Promise<Capture> {
    return capture(this.parts, this, options);
  }

  /** For a snapshot that many will start from: they share what the warm-up does. The VM stays frozen, to be destroyed. */
  async captureTemplate(): Promise<Capture> {
    await this.guest.warmUp();
    return await this.capture({ memory: true, stayFrozen: true });
  }

  /** Has the guest flush its root disk and stop writing to it, until `thaw`. */
  async freezeDisk({ needsFlush }: { needsFlush: boolean }): Promise<void> {
    this.#diskFrozen = true;
    const writtenOutAtMs = Date.now() + Math.min(GUEST_WRITEBACK_MS, this.parts.guestTimeoutMs);
    await this.guest.ask("freezeDisk").catch(async (err) => {
      this.#isUnresponsive = true;
      if (needsFlush || this.gone.aborted) throw err;
      this.parts.log.warn({ err, sandboxId: this.identity.sandboxId }, "Capturing a disk that its guest did not flush");
      await sleep(Math.max(0, writtenOutAtMs - Date.now()), undefined, { signal: this.gone });
    });
  }

  /** The drives of a guest that will not flush them are saved as after a power cut. */
  async flushDrives(drives: readonly AttachedDrive[]): Promise<void> {
    if (this.isFrozen || this.gone.aborted) return;
    await flushDrives(this.#runner(this.parts.guestTimeoutMs / 4), drives)
      .catch((err) =>
        this.parts.log.warn({ err, sandboxId: this.identity.sandboxId }, "A guest did not flush its drives")
      );
  }

  setMemoryBase(memoryBase: Stack): void {
    this.#update({ memoryBase });
  }

  /** Kills the VM as if it had died by itself, for that reason. It needs neither the guest nor the database. */
  async end(ending: Ending): Promise<void> {
    this.#ending = ending;
    await this.jail.runner.kill(this.id);
  }

  /** For a VM that died by itself. */
  async diagnose(): Promise<Ending> {
    if (this.#ending) return this.#ending;
    const ending = await this.parts.jails.diagnose(this.id);
    const damage = ending.reason === "host_fault" && await this.parts.storage.damageIn(this.layers).catch(() => "");
    return damage ? { ...ending, detail: damage } : ending;
  }

  /** Ends the VM and releases all that it used. Idempotent. */
  destroy(): Promise<void> {
    this.#gone.abort(DESTROYED);
    return this.#destroying ??= this.#release();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.destroy();
  }

  async #release(): Promise<void> {
    const { parts: { hooks }, record: { instanceId, identity: { sandboxId } } } = this;
    if (hooks && instanceId) {
      // What fails here fails again just below, where it is logged.
      await this.jail.runner.kill(this.id).catch(() => {});
      await hooks.afterStop({ sandboxId, instanceId });
    }
    await this.resources[Symbol.asyncDispose]();
  }

  #runner(timeoutMs: number): RunInGuest {
    return async (command) => {
      let output = "";
      const onOutput = (text: string): void => void (output = (output + text).slice(-500));
      const signal = AbortSignal.timeout(timeoutMs);
      const exitCode = await runInGuest(this, { command, user: "root", workdir: "/", signal, onOutput }).catch(
        (error) => {
          throw signal.aborted ? new VmmError("unavailable", "The guest is too slow with its set-up") : error;
        },
      );
      return { exitCode, output: output.trim() };
    };
  }

  #update(change: Partial<MachineRecord>): void {
    this.#record = { ...this.#record, ...change };
    writeRecord(this.jail.home, this.#record);
  }
}
