import { setTimeout as sleep } from "node:timers/promises";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";

/** How long a kill or a deadline waits for the transitions ahead of it. */
const PATIENCE_MS = 5000;

/** The transitions of one sandbox take turns. */
export class SandboxLocks extends KeyedLock {
  /** Resolves once the transitions that the sandbox has under way are over. */
  async settled(id: string): Promise<void> {
    if (this.isHeld(id)) await this.run(id, () => Promise.resolve());
  }

  /** Under the sandbox's lock if that comes soon, else without it: a guest can keep a transition waiting for minutes. */
  async urgently<T>(id: string, work: () => Promise<T>): Promise<T> {
    if (this.isHeld(id)) await Promise.race([this.settled(id), sleep(PATIENCE_MS)]);
    return await (this.isHeld(id) ? work() : this.run(id, work));
  }
}
