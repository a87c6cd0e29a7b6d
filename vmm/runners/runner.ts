import type { GuestIdentity } from "../../envd/wire.ts";
import type {
  BootSource,
  Drives,
  Hypervisor,
  PendingCapture,
  RestoreSource,
  Shape,
  Vm,
} from "../hypervisor/hypervisor.ts";
import type { CgroupLimits } from "../jails/cgroup.ts";
import type { HostJail } from "../jails/host-jail.ts";
import type { Jails } from "../jails/jails.ts";
import type { EgressEntry } from "../network/egress-log.ts";
import { type EgressPolicy, type NetworkSlot, TAP_NAME } from "../network/network.ts";
import type { Slots } from "../network/slots.ts";
import { type LocateVolume, openVolumeGate, type SharedMount } from "../network/volume-gate.ts";
import { type Failure, failureOf } from "../sys/errors.ts";
import { anonymousBytesOfProcess, cpuMsOfProcess, packetsSeenByProcess } from "../sys/process-usage.ts";
import { GuestControl } from "./guest-control.ts";

/** What other threads know of a jail. */
export interface JailFacts extends Pick<HostJail, "id" | "home" | "pid"> {
  slot: Pick<NetworkSlot, "index" | "guestAddress" | "namespacePath">;
}

/** What an earlier server recorded of a VM. */
export interface FormerVm {
  pid: number;
  slotIndex: number;
  shape: Shape;
  egress: EgressPolicy;
  sharedMounts?: readonly SharedMount[];
  origin: { hypervisor: { version: string } };
}

/** What a VM did between two looks. */
export interface ActivitySample {
  id: string;
  /** Of one core. */
  cpuShare: number;
  hasTraffic: boolean;
  /** The pages that it has written. */
  ownBytes: number;
}

/** Neither is there if the process has ended. */
export interface Adoption<Jail> {
  jail?: Jail;
  failure?: Failure;
}

export interface RunnerParts {
  hypervisor: Hypervisor;
  slots: Slots;
  jails: Jails;
  guestTimeoutMs: number;
  locateVolume: LocateVolume;
  onEgress(id: string, entries: EgressEntry[]): void;
  /** For a process that ends unasked. It is called before any call that the end makes fail is answered. */
  onExit(id: string, message: string): void;
}

interface Entry {
  jail: HostJail;
  vm: Vm;
  guest: GuestControl;
  counters: { cpuMs: number; packets: number; atMs: number };
  volumeGate?: Disposable;
}

/**
 * The work on one thread's share of the VMs: jails, networks, hypervisors and the requests that every guest gets.
 * It is called by message, so its methods take and give plain data, and name a VM by its jail's id.
 */
export class Runner {
  readonly #entries = new Map<string, Entry>();

  constructor(private readonly parts: RunnerParts) {}

  async spawn(shape: Shape, version: string, purpose: "boot" | "restore", driveCount = 0): Promise<JailFacts> {
    const { jails, hypervisor } = this.parts;
    const jail = await jails.create(this.#limitsOf(shape, shape));
    try {
      return this.#add(jail, await hypervisor.spawn(jail, shape, version, purpose, driveCount));
    } catch (error) {
      await jails.destroy(jail);
      throw error;
    }
  }

  /** Takes over a jail in which `pid` still runs. It throws only if the host is at fault, and not the VM. */
  async adopt(id: string, former: FormerVm): Promise<Adoption<JailFacts>> {
    const { pid, slotIndex, egress, shape, origin, sharedMounts } = former;
    const jail = await this.parts.jails.adopt(id, pid, slotIndex, egress);
    if (!jail) return {};
    try {
      const facts = this.#add(jail, await this.parts.hypervisor.adopt(jail, shape, origin.hypervisor.version));
      if (sharedMounts) this.shareVolumes(id, sharedMounts);
      return { jail: facts };
    } catch (error) {
      await jail.slot.release();
      return { failure: failureOf(error) };
    }
  }

  boot(id: string, drives: Drives, source: BootSource): Promise<void> {
    return this.#entry(id).vm.boot(drives, source);
  }

  restore(id: string, drives: Drives, source: RestoreSource): Promise<void> {
    return this.#entry(id).vm.restore(drives, source);
  }

  /** Restores a guest for the ready pool. It runs before anyone has chosen its policy, so it has no network. */
  async restoreAhead(id: string, drives: Drives, source: RestoreSource): Promise<void> {
    const { jail, vm, guest } = this.#entry(id);
    jail.slot.setOffline(true);
    await vm.restore(drives, source);
    await guest.rehearseCommand();
    await vm.freeze({ flush: false });
    jail.slot.setOffline(false);
  }

  async handshake(id: string, identity: GuestIdentity, isFrozen: boolean): Promise<void> {
    const { vm, guest } = this.#entry(id);
    if (isFrozen) await vm.thaw();
    await guest.handshake(identity);
  }

  freeze(id: string, flush: boolean): Promise<void> {
    return this.#entry(id).vm.freeze({ flush });
  }

  thaw(id: string): Promise<void> {
    return this.#entry(id).vm.thaw();
  }

  capture(id: string): Promise<PendingCapture> {
    return this.#entry(id).vm.capture();
  }

  acknowledge(id: string, captureNumber: number): Promise<void> {
    return this.#entry(id).vm.acknowledge(captureNumber);
  }

  setPolicy(id: string, policy: EgressPolicy): Promise<void> {
    return this.#entry(id).jail.slot.setPolicy(policy);
  }

  /** Hands on what a guest has tried since the last report, or with no `id` what all have. */
  reportEgress(id?: string): void {
    for (const { jail } of id ? [this.#entry(id)] : this.#entries.values()) this.#reportEgressOf(jail);
  }

  /** Once for each VM. */
  shareVolumes(id: string, mounts: readonly SharedMount[]): void {
    const entry = this.#entry(id);
    entry.volumeGate = openVolumeGate(entry.jail.slot.namespace, mounts, this.parts.locateVolume);
  }

  metrics(id: string, accessToken: string | undefined): Promise<unknown> {
    return this.#entry(id).guest.metrics(accessToken);
  }

  limit(id: string, shape: Shape, size: Shape): void {
    this.parts.jails.limit(id, this.#limitsOf(shape, size));
  }

  async dropDiskCache(id: string): Promise<void> {
    await this.#entry(id).vm.dropDiskCache?.();
  }

  /** What each VM has done since the last call, or since its start. */
  activity(): Promise<ActivitySample[]> {
    return Array.fromAsync([...this.#entries], async ([id, entry]) => {
      const { jail: { pid }, counters: before } = entry;
      const [cpuMs, packets] = [await cpuMsOfProcess(pid), await packetsSeenByProcess(pid, TAP_NAME)];
      entry.counters = { cpuMs, packets, atMs: performance.now() };
      const cpuShare = (cpuMs - before.cpuMs) / (entry.counters.atMs - before.atMs);
      return { id, cpuShare, hasTraffic: packets !== before.packets, ownBytes: await anonymousBytesOfProcess(pid) };
    });
  }

  /** Ends the process, and leaves its network to `destroy`. Others have been in there, so no VM gets it next. */
  async kill(id: string): Promise<void> {
    const { jail } = this.#entry(id);
    jail.slot.preventReuse();
    await jail.kill();
  }

  /** It waits for neither the guest nor a call under way, which then fails. */
  async destroy(id: string): Promise<void> {
    const { jail, vm, volumeGate } = this.#entry(id);
    this.#entries.delete(id);
    volumeGate?.[Symbol.dispose]();
    await jail.kill();
    await vm.close();
    await this.parts.jails.destroy(jail);
    this.#reportEgressOf(jail);
  }

  /** Lets go of the VMs, which keep running. */
  detach(): Promise<void> {
    this.reportEgress();
    for (const { volumeGate } of this.#entries.values()) volumeGate?.[Symbol.dispose]();
    return this.parts.slots.releaseAll();
  }

  /** Twice the guest's memory, because a capture's diff is charged to the VM until it has become a layer. */
  #limitsOf(shape: Shape, { vcpus, memoryMiB }: Shape): CgroupLimits {
    const pageTablesMiB = 0.02 * shape.memoryMiB;
    return {
      vcpus,
      memoryBytes: Math.ceil(2 * memoryMiB + pageTablesMiB + this.parts.hypervisor.overheadMiB) * 2 ** 20,
    };
  }

  #reportEgressOf({ id, slot }: HostJail): void {
    const entries = slot.takeEgress();
    if (entries.length > 0) this.parts.onEgress(id, entries);
  }

  #entry(id: string): Entry {
    const entry = this.#entries.get(id);
    if (!entry) throw new Error("The VM was destroyed");
    return entry;
  }

  #add(jail: HostJail, vm: Vm): JailFacts {
    const { id, home, pid, exited, slot: { index, guestAddress, namespacePath } } = jail;
    exited.throwIfAborted();
    exited.addEventListener("abort", () => this.#entries.has(id) && this.parts.onExit(id, exited.reason.message));
    const isEmulated = this.parts.hypervisor.identity.accelerator === "tcg";
    const guest = new GuestControl(guestAddress, exited, this.parts.guestTimeoutMs, isEmulated);
    vm.afterStall = (): void => void guest.setClock().catch(() => {});
    this.#entries.set(id, { jail, vm, guest, counters: { cpuMs: 0, packets: 0, atMs: performance.now() } });
    return { id, home, pid, slot: { index, guestAddress, namespacePath } };
  }
}
