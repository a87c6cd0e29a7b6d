import { setTimeout as sleep } from "node:timers/promises";
import type { Machine } from "../../vmm/machines/machine.ts";
import { reconcile } from "../sandboxes/reconcile.ts";
import type { Services } from "../services.ts";
import type { Membership } from "./membership.ts";

/** Keeps this node's sandboxes from running while it has no lease, since others may then end or take them. */
export class Fence {
  readonly #frozen = new Set<Machine>();
  readonly #releasing = new Set<Machine>();

  constructor(private readonly services: Services, private readonly membership: Membership) {}

  /** Call it often. It waits for nothing, so that one stuck VM delays no other. */
  tend(): void {
    if (!this.membership.holdsLease) return this.#freezeAll();
    for (const machine of this.#frozen.difference(this.#releasing)) void this.#release(machine);
  }

  /** Takes no lock, whose holder may be stuck on the database. If that thaws the VM, the next call freezes it again. */
  #freezeAll(): void {
    const { host, log } = this.services;
    for (const machine of host.machines) {
      const { sandboxId } = machine.identity;
      // A VM that is still starting counts too. That of a template's build does not.
      const isSandbox = host.residents.has(sandboxId) || (sandboxId !== "" && host.locks.isHeld(sandboxId));
      if (!isSandbox || machine.isFrozen || machine.gone.aborted) continue;
      if (this.#frozen.size === 0) log.warn("This node's lease has lapsed: freezing its sandboxes");
      this.#frozen.add(machine);
      machine.freeze().catch((err) => log.error({ err, sandboxId }, "Cannot freeze a sandbox"));
    }
  }

  /** Thaws the VM if its sandbox is still ours, and ends it if not. */
  async #release(machine: Machine): Promise<void> {
    const { host, log } = this.services;
    const { sandboxId } = machine.identity;
    this.#releasing.add(machine);
    await host.locks.run(sandboxId, async () => {
      await reconcile(this.services, sandboxId);
      if (!this.membership.holdsLease) return;
      this.#frozen.delete(machine);
      if (host.residents.get(sandboxId)?.machine === machine) await machine.thaw();
      else await machine.destroy();
      if (this.#frozen.size === 0) log.info("This node holds its lease again, and has thawed its sandboxes");
    }).catch((err) => {
      log.warn({ err, sandboxId }, "Cannot thaw a sandbox; will try again");
      return sleep(this.membership.renewalIntervalMs);
    });
    this.#releasing.delete(machine);
  }
}
