/**
 * Keeps commands from taking what envd needs. They share one cgroup, which leaves some memory and pids over and
 * competes for the CPU as a single task. Below it each has a cgroup of its own, so that one fork bomb leaves room for
 * the command that cleans up after it.
 */
import { readMemory } from "../metrics.ts";
import { exists, KernelFile } from "../sys/kernel-file.ts";
import { O_RDONLY } from "../sys/libc.ts";

const ROOT = "/sys/fs/cgroup";
const COMMANDS = `${ROOT}/commands`;
const MIB = 1024 * 1024;
/** For envd's code and buffers, and the kernel's. */
const RESERVED_BYTES = 48 * MIB;
/** Threads count too. The kernel itself allows about 8 per MiB. */
const TASKS_PER_MIB = { each: 2, all: 4 };
const NEVER_KILL = "-1000";

interface Slot {
  members: KernelFile;
  taskCount: KernelFile;
}

export class CommandLimits {
  readonly #memory = readMemory();
  readonly #slots: Slot[] = [];
  readonly #home = new KernelFile(`${ROOT}/cgroup.procs`);
  readonly #oomScore = new KernelFile("/proc/self/oom_score_adj");
  readonly #memoryEvents: KernelFile;

  constructor() {
    this.#oomScore.write(NEVER_KILL);
    if (!exists(COMMANDS)) {
      const { availableBytes } = this.#memory;
      Deno.writeTextFileSync(`${ROOT}/cgroup.subtree_control`, "+cpu +memory +pids");
      Deno.mkdirSync(COMMANDS);
      Deno.writeTextFileSync(
        `${COMMANDS}/memory.max`,
        `${Math.max(availableBytes - RESERVED_BYTES, availableBytes / 2)}`,
      );
      Deno.writeTextFileSync(`${COMMANDS}/pids.max`, this.#taskLimit(TASKS_PER_MIB.all));
      Deno.writeTextFileSync(`${COMMANDS}/cgroup.subtree_control`, "+cpu +pids");
    }
    this.#memoryEvents = new KernelFile(`${COMMANDS}/memory.events`, O_RDONLY);
  }

  #taskLimit(tasksPerMiB: number): string {
    return `${Math.ceil(this.#memory.totalBytes / MIB) * tasksPerMiB}`;
  }

  /** Cgroups are slow to make, so empty ones are used again. */
  #emptySlot(): Slot {
    for (let index = 0;; index++) {
      const slot = this.#slots[index] ??= this.#openSlot(`${COMMANDS}/${index}`);
      if (slot.taskCount.read() === "0\n") return slot;
    }
  }

  #openSlot(path: string): Slot {
    Deno.mkdirSync(path, { recursive: true });
    Deno.writeTextFileSync(`${path}/pids.max`, this.#taskLimit(TASKS_PER_MIB.each));
    return {
      members: new KernelFile(`${path}/cgroup.procs`),
      taskCount: new KernelFile(`${path}/pids.current`, O_RDONLY),
    };
  }

  /** envd steps inside the limits while `spawn` runs. A child moved there afterwards might have forked already. */
  inside<T>(spawn: () => T): T {
    try {
      this.#emptySlot().members.write("0");
      this.#oomScore.write("0");
      return spawn();
    } finally {
      this.#oomScore.write(NEVER_KILL);
      this.#home.write("0");
    }
  }

  /** How many processes the kernel has killed for lack of memory. */
  oomKillCount(): number {
    return Number(this.#memoryEvents.read().split("oom_kill ")[1].split("\n")[0]);
  }
}
