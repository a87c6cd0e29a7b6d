import { setTimeout as sleep } from "node:timers/promises";
import type { Jail } from "../hypervisor/hypervisor.ts";
import type { NetworkSlot } from "../network/network.ts";
import { ifExists } from "../sys/files.ts";
import { type Cgroup, killIfAlive } from "./cgroup.ts";
import { consolePath, consoleTail } from "./console.ts";

/** Joins the cgroup files that precede `--`, and becomes the command that follows. `$0` is the console. */
const LAUNCHER =
  "exec >>\"$0\" 2>&1; until [ \"$1\" = -- ]; do echo 0 >\"$1\" || exit; shift; done; shift; exec \"$@\"";

/** The launcher writes 0 here too. A VM must not inherit the score that protects the server. */
const OOM_SCORE = "/proc/self/oom_score_adj";

const ADOPTED_POLL_MS = 250;

/** One hypervisor process with all that confines it: a directory, a cgroup, a network namespace and a uid. */
export class HostJail implements Jail {
  readonly dir: string;
  readonly #exited = new AbortController();
  #pid = 0;
  #ended: Promise<void> = Promise.resolve();
  #killed = false;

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
    // setsid(1), because Deno's `detached` forks this whole process and blocks the event loop meanwhile.
    const confined = ["nsenter", `--net=${this.slot.namespacePath}`, ...command];
    const child = new Deno.Command("setsid", {
      args: ["sh", "-c", LAUNCHER, consolePath(this.home), ...this.cgroup.joinFiles(), OOM_SCORE, "--", ...confined],
      clearEnv: true,
      env: { PATH: Deno.env.get("PATH") ?? "" },
      cwd: this.dir,
      stdin: "null",
      stdout: "null",
      stderr: "null",
    }).spawn();
    child.unref();
    this.#watch(child.pid, child.status);
  }

  /** Watches a process that is not our child. */
  adopt(pid: number): void {
    const poll = async (): Promise<void> => {
      while (await isRunning(pid)) await sleep(this.#killed ? 5 : ADOPTED_POLL_MS);
    };
    this.#watch(pid, poll());
  }

  /** Resolves once the process is gone. */
  kill(): Promise<void> {
    if (this.#pid && !this.exited.aborted) killIfAlive(this.#pid);
    this.#killed = true;
    return this.#ended;
  }

  #watch(pid: number, ended: Promise<unknown>): void {
    this.#pid = pid;
    this.#ended = ended.then(() => {
      this.#exited.abort(new Error(`The hypervisor exited: ${consoleTail(this.home).trim().slice(-1000)}`));
    });
  }
}

async function isRunning(pid: number): Promise<boolean> {
  // Reading fails with ESRCH if the process ends meanwhile.
  const stat = await ifExists(Deno.readTextFile(`/proc/${pid}/stat`)).catch((error) =>
    error.code === "ESRCH" ? undefined : "?) R"
  );
  return stat !== undefined && stat[stat.lastIndexOf(")") + 2] !== "Z";
}
