import { setTimeout as sleep } from "node:timers/promises";
import type { Jail } from "../hypervisor/hypervisor.ts";
import type { NetworkSlot } from "../network/network.ts";
import { VmmError } from "../sys/errors.ts";
import { watchOnce, whenExited } from "../sys/kernel-events.ts";
import { type Cgroup, killIfAlive } from "./cgroup.ts";
import { consolePath, consoleTail, trimConsole } from "./console.ts";
import { hasHalted } from "./ending.ts";
import { spawnDetached } from "./spawn.ts";

/** `$0` is the console and `$1` the directory. Joins the cgroup files that precede `--`, and becomes what follows. */
const LAUNCHER = `exec </dev/null >>"$0" 2>&1; cd "$1" || exit; shift
until [ "$1" = -- ]; do echo 0 >"$1" || exit; shift; done; shift; exec "$@"`;

/** The launcher writes 0 here too. A VM must not inherit the score that protects the server. */
const OOM_SCORE = "/proc/self/oom_score_adj";

/** However much a guest prints, its console is read no more often than this. */
const CONSOLE_READ_MS = 2000;

/** One hypervisor process with all that confines it: a directory, a cgroup, a network namespace and a uid. */
export class HostJail implements Jail {
  readonly dir: string;
  readonly #exited = new AbortController();
  #pid = 0;
  #ended: Promise<void> = Promise.resolve();
  #consoleWatch?: Disposable;

  /** `home` holds `dir`, and beside it the files that the hypervisor must not reach. */
  constructor(
    readonly id: string,
    readonly home: string,
    readonly uid: number,
    readonly slot: NetworkSlot,
    readonly cgroup: Cgroup,
  ) {
    this.dir = `${home}/vm`;
  }

  get pid(): number {
    return this.#pid;
  }

  get exited(): AbortSignal {
    return this.#exited.signal;
  }

  launch(command: readonly string[]): void {
    const consoleFile = consolePath(this.home);
    Deno.openSync(consoleFile, { create: true, append: true }).close();
    const zeroed = [...this.cgroup.joinFiles(), OOM_SCORE];
    const launcher = ["/bin/sh", "-c", LAUNCHER, consoleFile, this.dir, ...zeroed, "--", ...command];
    this.watch(this.slot.namespace.enter(() => spawnDetached(launcher, [`PATH=${Deno.env.get("PATH") ?? ""}`])));
  }

  /** Makes `pid` this jail's process. It need not be our child. */
  watch(pid: number): void {
    this.#pid = pid;
    this.#ended = whenExited(pid).then(() => {
      const printed = consoleTail(this.home).trim().slice(-1000);
      this.#exited.abort(new VmmError("unavailable", `The hypervisor exited: ${printed}`));
      this.#consoleWatch?.[Symbol.dispose]();
    });
    void this.#watchConsole();
  }

  /** Resolves once the process is gone. */
  kill(): Promise<void> {
    if (this.#pid && !this.exited.aborted) killIfAlive(this.#pid);
    return this.#ended;
  }

  /** Keeps the console short, and ends the process of a guest that has halted. */
  async #watchConsole(): Promise<void> {
    while (!this.exited.aborted) {
      using watch = this.#consoleWatch = watchOnce(consolePath(this.home), "modify");
      try {
        trimConsole(this.home);
        if (hasHalted(consoleTail(this.home))) return void this.kill();
      } catch {
        // The host is short of descriptors or memory. Look again.
        watch[Symbol.dispose]();
      }
      await watch.changed;
      if (!this.exited.aborted) await sleep(CONSOLE_READ_MS, undefined, { ref: false });
    }
  }
}
