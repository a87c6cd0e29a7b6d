import type { EgressPolicy, SlotSource } from "../network/network.ts";
import { ifExists, namesIn } from "../sys/files.ts";
import { unmountBelow } from "../sys/mounts.ts";
import { randomId } from "../sys/random-id.ts";
import { Cgroup, type CgroupLimits, type MemoryRoom } from "./cgroup.ts";
import { consoleTail } from "./console.ts";
import { diagnose, type Ending } from "./ending.ts";
import { HostJail } from "./host-jail.ts";

/** systemd leaves the ids from here to 2^31 unassigned. Each server takes a block of them, by its instance id. */
const FIRST_UID = 0x7000_0000;
const UIDS_PER_BLOCK = 0x1_0000;
const UID_BLOCKS = 2048;

/** Makes, finds again and removes one server's jails. */
export class Jails {
  private constructor(
    private readonly dir: string,
    private readonly parent: Cgroup,
    private readonly network: SlotSource,
    private readonly firstUid: number,
  ) {}

  static async open(instanceId: string, runDir: string, network: SlotSource): Promise<Jails> {
    // "cells" is where every release looks for the VMs to adopt.
    await Deno.mkdir(`${runDir}/cells`, { recursive: true, mode: 0o711 });
    const firstUid = FIRST_UID + parseInt(instanceId, 16) % UID_BLOCKS * UIDS_PER_BLOCK;
    return new Jails(`${runDir}/cells`, await Cgroup.openParent(`brood-${instanceId}`, runDir), network, firstUid);
  }

  async create(limits: CgroupLimits): Promise<HostJail> {
    const id = randomId();
    await using undo = new AsyncDisposableStack();
    undo.defer(() => this.sweep(id));
    this.parent.child(id).create(limits);
    const slot = undo.adopt(await this.network.createSlot((index) => this.firstUid + index), (slot) => slot.release());
    const jail = new HostJail(id, this.home(id), this.firstUid + slot.index, slot, this.parent.child(id));
    Deno.mkdirSync(jail.home, { mode: 0o711 });
    Deno.mkdirSync(jail.dir, { mode: 0o700 });
    Deno.chownSync(jail.dir, jail.uid, jail.uid);
    undo.move();
    return jail;
  }

  /** Holds a jail to less than its VM's hardware could use. */
  limit(id: string, limits: CgroupLimits): void {
    this.parent.child(id).limit(limits);
    this.parent.child(id).capCpu(limits.vcpus);
  }

  memoryRooms(): MemoryRoom[] {
    return this.parent.memoryRooms();
  }

  /** Every jail of which anything is left. */
  async ids(): Promise<string[]> {
    return [...new Set([...await namesIn(this.dir), ...await this.parent.childNames()])];
  }

  home(id: string): string {
    return `${this.dir}/${id}`;
  }

  async isRunning(id: string, pid: number): Promise<boolean> {
    return (await this.parent.child(id).pids()).includes(pid);
  }

  /** Takes over a jail whose process `pid` still runs. */
  async adopt(id: string, pid: number, slotIndex: number, policy: EgressPolicy): Promise<HostJail | undefined> {
    if (!await this.isRunning(id, pid)) return undefined;
    const slot = await this.network.adoptSlot(slotIndex, pid, policy);
    const jail = new HostJail(id, this.home(id), this.firstUid + slotIndex, slot, this.parent.child(id));
    try {
      jail.watch(pid);
      return jail;
    } catch (error) {
      await slot.release();
      throw error;
    }
  }

  /** For a jail whose process ended unasked. */
  diagnose(id: string): Promise<Ending> {
    return diagnose(this.parent.child(id), consoleTail(this.home(id)));
  }

  async destroy(jail: HostJail): Promise<void> {
    await jail.kill();
    await this.sweep(jail.id);
    // Last, since the slot's index is also the uid. Removing links takes the kernel a while, so nobody waits.
    void jail.slot.recycle();
  }

  /** Ends and removes whatever a jail left. Its network namespace goes with its process. */
  async sweep(id: string): Promise<void> {
    await this.parent.child(id).destroy();
    const remove = (): Promise<void> => ifExists(Deno.remove(this.home(id), { recursive: true }));
    // Only a restore that was cut short leaves files mounted in its jail.
    await remove().catch(() => unmountBelow(this.home(id)).then(remove));
  }

  close(): Promise<void> {
    return this.parent.destroy();
  }
}
