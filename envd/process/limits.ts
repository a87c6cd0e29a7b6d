/**
 * Keeps commands from taking what envd needs. They share one cgroup, which leaves some memory and pids over and
 * competes for the CPU as a single task. Below it each has a cgroup of its own, so that one fork bomb leaves room for
 * the command that cleans up after it.
 */
import { readMemory } from "../metrics.ts";
import { exists, KernelFile } from "../sys/kernel-file.ts";
import { libc, O_RDONLY, SIGKILL } from "../sys/libc.ts";

const ROOT = "/sys/fs/cgroup";
const COMMANDS = `${ROOT}/commands`;
const MIB = 1024 * 1024;
/** For envd's code and buffers, and the kernel's. */
const RESERVED_BYTES = 48 * MIB;
/** Threads count too. The kernel itself allows about 8 per MiB. */
const TASKS_PER_MIB = { each: 2, all: 4 };
const NEVER_KILL = "-1000";

/** A program, with all that it has started. */
export interface ProcessTree {
  pid: number;
  /** Only until `pid` has been reaped: after that its cgroup may be another command's. */
  signal(signal: number): void;
}

interface Slot {
  path: string;
  members: KernelFile;
  taskCount: KernelFile;
}

export class CommandLimits {
  readonly #memory = readMemory();
  readonly #slots: Slot[] = [];
  readonly #home = new KernelFile(`${ROOT}${ownCgroup()}/cgroup.procs`);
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
      path,
      members: new KernelFile(`${path}/cgroup.procs`),
      taskCount: new KernelFile(`${path}/pids.current`, O_RDONLY),
    };
  }

  /** envd steps inside the limits while `spawn` runs. A child moved there afterwards might have forked already. */
  start(spawn: () => number): ProcessTree {
    const { path, members } = this.#emptySlot();
    try {
      members.write("0");
      this.#oomScore.write("0");
      const pid = spawn();
      return { pid, signal: (signal) => signalTree(pid, path, signal) };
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

/** The root, or under systemd the one that init made. */
function ownCgroup(): string {
  return /^0::(.*)$/m.exec(Deno.readTextFileSync("/proc/self/cgroup"))![1];
}

/** `timeout`, a shell's jobs and daemons all leave their parent's process group, but not its cgroup. */
function signalTree(pid: number, cgroup: string, signal: number): void {
  if (signal === SIGKILL) Deno.writeTextFileSync(`${cgroup}/cgroup.kill`, "1");
  const members = signal === SIGKILL ? "" : Deno.readTextFileSync(`${cgroup}/cgroup.procs`);
  // By groups, which a child forked meanwhile is in too. The leader's counts even if root has moved it elsewhere.
  const groups = members.split("\n").filter(Boolean).map((member) => libc().getpgid(Number(member)));
  for (const group of new Set([pid, ...groups])) if (group > 1) libc().kill(-group, signal);
}
