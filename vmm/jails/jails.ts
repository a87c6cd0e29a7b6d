import type { EgressPolicy, Network } from "../network/network.ts";
import { ifExists, namesIn } from "../sys/files.ts";
import { unmountBelow } from "../sys/mounts.ts";
import { randomId } from "../sys/random-id.ts";
import { settleAll } from "../sys/settle.ts";
import { Cgroup, type CgroupLimits } from "./cgroup.ts";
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
    private readonly network: Network,
    private readonly firstUid: number,
  ) {}

  static async open(instanceId: string, runDir: string, network: Network): Promise<Jails> {
    // "cells" is where every release looks for the VMs to adopt.
    await Deno.mkdir(`${runDir}/cells`, { recursive: true, mode: 0o711 });
    const firstUid = FIRST_UID + parseInt(instanceId, 16) % UID_BLOCKS * UIDS_PER_BLOCK;
    return new Jails(`${runDir}/cells`, await Cgroup.openParent(`brood-${instanceId}`, runDir), network, firstUid);
  }

  async create(limits: CgroupLimits): Promise<HostJail> {
    const id = randomId();
    await using undo = new AsyncDisposableStack();
    undo.defer(() => this.sweep(id));
    const [slot] = await settleAll([
      this.network.createSlot((index) => this.firstUid + index).then((slot) => undo.adopt(slot, () => slot.release())),
      this.parent.child(id).create(limits),
    ]);
    const jail = new HostJail(id, this.home(id), this.firstUid + slot.index, slot, this.parent.child(id));
    Deno.mkdirSync(jail.home, { mode: 0o711 });
    Deno.mkdirSync(jail.dir, { mode: 0o700 });
    Deno.chownSync(jail.dir, jail.uid, jail.uid);
    undo.move();
    return jail;
  }

  /** Every jail of which anything is left. */
  async ids(): Promise<string[]> {
    return [...new Set([...await namesIn(this.dir), ...await this.parent.childNames()])];
  }

  home(id: string): string {
    return `${this.dir}/${id}`;
  }

  /** Takes over a jail whose process `pid` still runs. */
  async adopt(id: string, pid: number, slotIndex: number, policy: EgressPolicy): Promise<HostJail | undefined> {
    const cgroup = this.parent.child(id);
    if (!(await cgroup.pids()).includes(pid)) return undefined;
    const slot = await this.network.adoptSlot(slotIndex, pid, policy);
    const jail = new HostJail(id, this.home(id), this.firstUid + slotIndex, slot, cgroup);
    jail.adopt(pid);
    return jail;
  }

  /** For a jail whose process ended while no server ran. */
  diagnose(id: string): Promise<Ending> {
    return diagnose(this.parent.child(id), consoleTail(this.home(id)));
  }

  async destroy(jail: HostJail): Promise<void> {
    await jail.kill();
    await this.sweep(jail.id);
    // Last, since the slot's index is also the uid.
    await jail.slot.release();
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
