import type { Logger } from "pino";
import { runAllPeriodically } from "../../vmm/sys/periodic.ts";
import { settleAll } from "../../vmm/sys/settle.ts";
import type { Context } from "./context.ts";
import { endIfDue, pauseIfDue } from "./deadline.ts";
import { endSandbox } from "./end.ts";
import type { SandboxLocks } from "./locks.ts";
import { pauseAsleep } from "./pause.ts";
import { PressureRelief } from "./pressure.ts";
import { findMismatched, reconcile } from "./reconcile.ts";
import { Sleep } from "./sleep.ts";
import { isAsleep } from "./states.ts";

/** What happens to sandboxes unasked. */
export class Upkeep {
  readonly #expiring = new Set<string>();

  constructor(private readonly context: Context, private readonly locks: SandboxLocks, private readonly log: Logger) {}

  /** At start-up nothing is in mid-transition, so a VM that no running sandbox claims is an orphan. */
  async adopt(): Promise<void> {
    const { host, running } = this.context;
    await this.#reconcile(await findMismatched(this.context));
    const orphans = [...host.machines].filter((vm) => running.machineOf(vm.identity.sandboxId) !== vm);
    await Promise.all(orphans.map((machine) => machine.destroy()));
    if (running.size > 0) this.log.info({ count: running.size }, "Adopted running sandboxes");
  }

  startTasks(): AsyncDisposable {
    const { context, locks, log } = this;
    const sleep = new Sleep(context, locks, log);
    const pressure = new PressureRelief(context, sleep, log);
    const dead = (): string[] => context.running.ids.filter((id) => context.running.machineOf(id)!.gone.aborted);
    return runAllPeriodically(log, [
      ["expire sandboxes", 500, () => this.#expireDue()],
      ["record the end of dead VMs", 200, () => this.#reconcile(dead())],
      ["reconcile the host with the database", 5000, async () => this.#reconcile(await findMismatched(context))],
      ["put idle sandboxes to sleep", 1000, () => sleep.startForIdle()],
      ["relieve the host's memory", 200, () => pressure.relieve()],
    ]);
  }

  /** For one node of a cluster to do. A paused sandbox needs no node, and each commit checks that it is still due. */
  async endOverdue(): Promise<void> {
    for (const row of await this.context.rows.overdue()) {
      if (this.locks.isHeld(row.id)) continue;
      await this.locks.run(row.id, () =>
        isAsleep(row) && row.onTimeout !== "kill"
          ? pauseAsleep(this.context, row, true)
          : endSandbox(this.context, row, isAsleep(row) ? "timed_out" : "expired"))
        .catch((err) => this.log.warn({ err, sandboxId: row.id }, "Cannot expire a sandbox"));
    }
  }

  async #reconcile(ids: string[]): Promise<void> {
    const idle = [...new Set(ids)].filter((id) => !this.locks.isHeld(id));
    await settleAll(idle.map((id) => this.locks.run(id, () => reconcile(this.context, id))));
  }

  async #expireDue(): Promise<void> {
    for (const { id, onTimeout } of await this.context.rows.dueHere()) {
      if (this.#expiring.has(id)) continue;
      this.#expiring.add(id);
      const expired = onTimeout === "kill"
        ? this.locks.urgently(id, () => endIfDue(this.context, id))
        : this.locks.run(id, () => pauseIfDue(this.context, id));
      // Not awaited, so that one slow pause delays no other deadline.
      expired.catch((err) => this.log.warn({ err, sandboxId: id }, "Cannot expire a sandbox"))
        .finally(() => this.#expiring.delete(id));
    }
  }
}
