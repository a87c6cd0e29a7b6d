import { setTimeout as sleep } from "node:timers/promises";
import type { Machine } from "../../vmm/index.ts";
import type { ThisNode } from "./node.ts";

/** Keeps this node's sandboxes from running while it has no lease, since others may then end or take them. */
export class Fence {
  readonly #frozen = new Set<Machine>();
  readonly #releasing = new Set<Machine>();

  constructor(private readonly node: ThisNode) {}

  /** Call it often. It waits for nothing, so that one stuck VM delays no other. */
  enforce(): void {
    if (!this.node.membership.holdsLease) return this.#freezeAll();
    for (const machine of this.#frozen.difference(this.#releasing)) void this.#release(machine);
  }

  /** Takes no lock, whose holder may be stuck on the database. If that thaws the VM, the next call freezes it again. */
  #freezeAll(): void {
    const { host, sandboxes, log } = this.node;
    for (const machine of host.machines) {
      const { sandboxId } = machine.identity;
      // A VM that is still starting counts too. That of a template's build does not.
      const isSandbox = sandboxes.running.machineOf(sandboxId) || sandboxes.isChanging(sandboxId);
      if (!isSandbox || machine.isFrozen || machine.gone.aborted) continue;
      if (this.#frozen.size === 0) log.warn("This node's lease has lapsed: freezing its sandboxes");
      this.#frozen.add(machine);
      machine.freeze().catch((err) => log.error({ err, sandboxId }, "Cannot freeze a sandbox"));
    }
  }

  /** Thaws the VM if its sandbox is still ours, and ends it if not. */
  async #release(machine: Machine): Promise<void> {
    const { sandboxes, membership, log } = this.node;
    const { sandboxId } = machine.identity;
    this.#releasing.add(machine);
    try {
      const isOurs = await sandboxes.exclusively(sandboxId, async (sandbox) => {
        if (sandbox.machine !== machine) return false;
        if (membership.holdsLease && this.#frozen.delete(machine)) await machine.thaw();
        return true;
      });
      if (!isOurs && this.#frozen.delete(machine)) await machine.destroy();
      if (this.#frozen.size === 0) log.info("This node holds its lease again, and has thawed its sandboxes");
    } catch (err) {
      log.warn({ err, sandboxId }, "Cannot thaw a sandbox; will try again");
      await sleep(membership.renewalIntervalMs);
    }
    this.#releasing.delete(machine);
  }
}
