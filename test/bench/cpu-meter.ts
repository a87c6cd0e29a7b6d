/** The CPU time of all that a server runs, short-lived subprocesses included, but not of its hypervisors. */
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { namesIn } from "../../vmm/sys/files.ts";
import { checked, libcFunctions } from "../../vmm/sys/libc.ts";
import { processesOf } from "../support/footprint.ts";
import { eventually, SLOWDOWN } from "../support/server.ts";

const libc = libcFunctions({
  clock_getcpuclockid: { parameters: ["i32", "buffer"], result: "i32" },
  clock_gettime: { parameters: ["i32", "buffer"], result: "i32" },
});

/** Less than this share of a core is rest. */
const RESTING_SHARE = 0.02;

export class CpuMeter {
  #root = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].find((dir) => existsSync(`${dir}/cgroup.controllers`));
  #dir = `${this.#root}/bench-${crypto.randomUUID()}`;
  #hypervisorsMs = 0;

  /** From its next start, the server runs in a cgroup that counts. */
  constructor(server) {
    if (!this.#root) throw new Error("The benchmark needs cgroup v2, alone or beside v1");
    Deno.mkdirSync(this.#dir);
    server.command = ["sh", "-c", `echo 0 >${this.#dir}/cgroup.procs && exec "$@"`, "sh", ...server.command];
    this.server = server;
  }

  totalMs() {
    return Number(/usage_usec (\d+)/.exec(Deno.readTextFileSync(`${this.#dir}/cpu.stat`))[1]) / 1000
      - this.#hypervisorsMs;
  }

  /** The server, its database, its storage daemon and whatever else it keeps running. */
  async pids() {
    const vms = (await processesOf(this.server)).filter(({ isVm }) => isVm).map(({ pid }) => pid);
    return this.#members().filter((pid) => !vms.includes(pid));
  }

  /** Milliseconds so far, by `pid/tid name`. */
  async threadsMs() {
    const threads = new Map();
    for (const pid of await this.pids()) {
      for (const tid of await namesIn(`/proc/${pid}/task`)) {
        const read = (name) => Deno.readTextFile(`/proc/${pid}/task/${tid}/${name}`).catch(() => "0");
        threads.set(`${pid}/${tid} ${(await read("comm")).trim()}`, parseInt(await read("schedstat")) / 1e6);
      }
    }
    return threads;
  }

  /**
   * Call it just before a VM is killed. Brood moves each VM to a cgroup of its own, but on a host that has both
   * versions it does so in v1 only. There the VM is taken out of the count here, with all that it has used.
   */
  discount(vmPid) {
    if (!this.#members().includes(vmPid)) return;
    Deno.kill(vmPid, "SIGSTOP");
    Deno.writeTextFileSync(`${this.#root}/cgroup.procs`, String(vmPid));
    const [clock, time] = [new Int32Array(1), new BigInt64Array(2)];
    libc().clock_getcpuclockid(vmPid, clock);
    checked("clock_gettime", libc().clock_gettime(clock[0], time));
    this.#hypervisorsMs += Number(time[0]) * 1000 + Number(time[1]) / 1e6;
  }

  /** Waits for the tidying and refilling to end, without asking the server anything. */
  async untilAtRest() {
    await eventually(async () => {
      const [beforeMs, windowMs] = [this.totalMs(), 500 * SLOWDOWN];
      await sleep(windowMs);
      if (this.totalMs() - beforeMs > RESTING_SHARE * windowMs) throw new Error("The server does not come to rest");
    });
  }

  #members() {
    return Deno.readTextFileSync(`${this.#dir}/cgroup.procs`).split("\n").filter(Boolean).map(Number);
  }

  async [Symbol.asyncDispose]() {
    await eventually(() => Deno.remove(this.#dir), 10_000);
  }
}
