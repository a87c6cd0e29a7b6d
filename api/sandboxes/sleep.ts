import type { Logger } from "pino";
import type { Machine } from "../../vmm/index.ts";
import type { Context } from "./context.ts";
import type { SandboxLocks } from "./locks.ts";
import { pauseSandbox } from "./pause.ts";

const AT_ONCE = navigator.hardwareConcurrency;

/** Pauses idle sandboxes without their clients seeing it. The proxy wakes each at its next request. */
export class Sleep {
  readonly #underWay = new Set<Machine>();

  constructor(private readonly context: Context, private readonly locks: SandboxLocks, private readonly log: Logger) {}

  get isUnderWay(): boolean {
    return this.#underWay.size > 0;
  }

  /** For those that have reached their idle timeout. */
  startForIdle(): void {
    for (const { row: { idleTimeoutSeconds }, machine } of this.context.running.entries) {
      if (!idleTimeoutSeconds || machine.activity.idleMs < idleTimeoutSeconds * 1000) continue;
      this.#start(machine, async () => {
        const { requestedAtMs } = machine.activity;
        // Asking is traffic too, so one that stays awake is next asked after a whole timeout.
        if (await machine.hasOutboundConnection() || machine.activity.requestedAtMs !== requestedAtMs) return;
        await this.#putToSleep(machine, `Asleep after ${idleTimeoutSeconds} s without work`);
      });
    }
  }

  /** Whatever its idle timeout. It is passed over if it is busy with a transition, or enough others are falling asleep. */
  startForMemory(machine: Machine): void {
    this.#start(machine, () => this.#putToSleep(machine, "Asleep, since the host is short of memory"));
  }

  #start(machine: Machine, work: () => Promise<void>): void {
    const { sandboxId } = machine.identity;
    if (this.#underWay.size >= AT_ONCE || this.#underWay.has(machine) || this.locks.isHeld(sandboxId)) return;
    this.#underWay.add(machine);
    work().catch((err) => {
      if (!machine.gone.aborted) this.log.warn({ err, sandboxId }, "Cannot put a sandbox to sleep");
    }).finally(() => {
      machine.activity.touch();
      this.#underWay.delete(machine);
    });
  }

  /** No request can slip in between the check and the pause: from here on the proxy waits for the lock. */
  async #putToSleep(machine: Machine, message: string): Promise<void> {
    const [{ running }, { sandboxId: id }] = [this.context, machine.identity];
    const isInUse = this.locks.isHeld(id) || machine.activity.countClients() > 0;
    if (isInUse || running.machineOf(id) !== machine || machine.isFrozen) return;
    running.dozing.add(id);
    await this.locks.run(
      id,
      () =>
        pauseSandbox(this.context, machine, true, { type: "slept", message }).finally(() => running.dozing.delete(id)),
    );
  }
}
