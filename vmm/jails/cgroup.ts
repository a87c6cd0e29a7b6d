import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ifExists, namesIn } from "../sys/files.ts";

const ROOT = "/sys/fs/cgroup";
const CONTROLLERS = ["memory", "cpu", "pids"] as const;
type Controller = typeof CONTROLLERS[number];

/** A hypervisor has a thread per vCPU and a few for I/O. */
const MAX_TASKS = 512;
/** The kernel's default. */
const CPU_PERIOD_US = 100_000;
/** What a hypervisor's other threads may use beside its vCPUs. */
const IO_CORES = 0.5;

export interface CgroupLimits {
  memoryBytes: number;
  /** Sets the share of a contended host. */
  vcpus: number;
}

export interface MemoryRoom {
  totalBytes: number;
  availableBytes: number;
}

/** One control group, on cgroup v2 or spread over v1's hierarchies. */
export class Cgroup {
  private constructor(readonly version: 1 | 2, private readonly dirs: Record<Controller, string>) {}

  /** The parent of all of one server's VMs. */
  static async openParent(name: string, runDir: string): Promise<Cgroup> {
    const unified = await ifExists(Deno.stat(`${ROOT}/cgroup.controllers`));
    const above = unified ? new Cgroup(2, byController(() => ROOT)) : new Cgroup(1, await ownV1Dirs(runDir));
    const parent = above.child(name);
    try {
      if (unified) await enableRootControllers();
      for (const dir of parent.#distinctDirs()) await Deno.mkdir(dir, { recursive: true });
      if (unified) await enableControllers(parent.dirs.memory);
    } catch (cause) {
      const needs = `${ROOT} must be writable and have the ${CONTROLLERS.join(", ")} controllers`;
      throw new Error(`Cannot create a cgroup: ${needs}. In a container, run privileged.`, { cause });
    }
    return parent;
  }

  child(name: string): Cgroup {
    return new Cgroup(this.version, byController((controller) => `${this.dirs[controller]}/${name}`));
  }

  childNames(): Promise<string[]> {
    return namesIn(this.dirs.memory, (entry) => entry.isDirectory);
  }

  create(limits: CgroupLimits): void {
    for (const dir of this.#distinctDirs()) Deno.mkdirSync(dir);
    this.limit(limits);
    this.#write("pids", ["pids.max", "pids.max"], MAX_TASKS);
  }

  limit({ memoryBytes, vcpus }: CgroupLimits): void {
    this.#write("memory", ["memory.limit_in_bytes", "memory.max"], memoryBytes);
    this.#write("cpu", ["cpu.shares", "cpu.weight"], vcpus * (this.version === 1 ? 1024 : 100));
  }

  /** For a VM with more vCPUs than it may use. */
  capCpu(vcpus: number): void {
    this.#write("cpu", ["cpu.cfs_quota_us", "cpu.max"], (vcpus + IO_CORES) * CPU_PERIOD_US);
  }

  /** Of this group and those above it, as far as they have a limit. Page cache counts as available. */
  memoryRooms(): MemoryRoom[] {
    const [limit, usage, prefix] = this.version === 1
      ? ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_"]
      : ["memory.max", "memory.current", ""];
    const rooms: MemoryRoom[] = [];
    for (let dir = this.dirs.memory; existsSync(`${dir}/${limit}`); dir = dirname(dir)) {
      const read = (name: string): string => Deno.readTextFileSync(`${dir}/${name}`);
      const totalBytes = Number(read(limit));
      // No limit reads as "max", or as nearly 2^63.
      if (!Number.isSafeInteger(totalBytes)) continue;
      const lists = read("memory.stat").matchAll(new RegExp(`^${prefix}(?:in)?active_file (\\d+)`, "gm"));
      const cacheBytes = lists.reduce((sum, [, bytes]) => sum + Number(bytes), 0);
      rooms.push({ totalBytes, availableBytes: totalBytes - Number(read(usage)) + cacheBytes });
    }
    return rooms;
  }

  /** A process with one thread joins by writing 0 to each. v1's `tasks` spares it a wait on a global lock. */
  joinFiles(): string[] {
    return this.#distinctDirs().map((dir) => `${dir}/${this.version === 1 ? "tasks" : "cgroup.procs"}`);
  }

  async pids(): Promise<number[]> {
    const text = await this.#read("memory", ["cgroup.procs", "cgroup.procs"]);
    // A process in another PID namespace shows as 0, which `kill` would take for our own group.
    return text.split("\n").map(Number).filter((pid) => pid > 0);
  }

  async wasKilledForMemory(): Promise<boolean> {
    return /^oom_kill [1-9]/m.test(await this.#read("memory", ["memory.oom_control", "memory.events"]));
  }

  /** Ends the group's processes, and removes it. Idempotent. */
  async destroy(): Promise<void> {
    for (let waitMs = 1;; waitMs *= 2) {
      try {
        for (const dir of this.#distinctDirs()) if (existsSync(dir)) Deno.removeSync(dir);
        return;
      } catch (error) {
        if (waitMs > 10_000) throw error;
        for (const pid of await this.pids()) killIfAlive(pid);
        await sleep(waitMs);
      }
    }
  }

  #distinctDirs(): string[] {
    return [...new Set(Object.values(this.dirs))];
  }

  async #read(controller: Controller, byVersion: [string, string]): Promise<string> {
    return await ifExists(Deno.readTextFile(`${this.dirs[controller]}/${byVersion[this.version - 1]}`)) ?? "";
  }

  #write(controller: Controller, byVersion: [string, string], value: number): void {
    Deno.writeTextFileSync(`${this.dirs[controller]}/${byVersion[this.version - 1]}`, String(value));
  }
}

export function killIfAlive(pid: number): void {
  try {
    Deno.kill(pid, "SIGKILL");
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
}

function byController(dirOf: (controller: Controller) => string): Record<Controller, string> {
  return { memory: dirOf("memory"), cpu: dirOf("cpu"), pids: dirOf("pids") };
}

/**
 * v1 lets VMs nest below the server, and so stay within any limit set on it. The place is remembered, since the
 * server that adopts them may run elsewhere.
 */
async function ownV1Dirs(runDir: string): Promise<Record<Controller, string>> {
  const memo = `${runDir}/cgroups.json`;
  const known = await ifExists(Deno.readTextFile(memo));
  if (known && Object.values<string>(JSON.parse(known)).every(existsSync)) return JSON.parse(known);
  const memberships = (await Deno.readTextFile("/proc/self/cgroup")).split("\n").map((line) => line.split(":"));
  const dirs = byController((controller) => {
    const own = memberships.find(([, names]) => names?.split(",").includes(controller))?.slice(2).join(":");
    // A container sees its own group mounted as the root.
    return existsSync(`${ROOT}/${controller}${own}`) ? `${ROOT}/${controller}${own}` : `${ROOT}/${controller}`;
  });
  await Deno.writeTextFile(memo, JSON.stringify(dirs));
  return dirs;
}

function enableControllers(dir: string): Promise<void> {
  return Deno.writeTextFile(`${dir}/cgroup.subtree_control`, CONTROLLERS.map((name) => `+${name}`).join(" "));
}

async function enableRootControllers(): Promise<void> {
  // A container's root is an inner cgroup (only those have a type), which cannot have both processes and controllers.
  if (await ifExists(Deno.stat(`${ROOT}/cgroup.type`))) {
    await Deno.mkdir(`${ROOT}/init`, { recursive: true });
    for (const pid of (await Deno.readTextFile(`${ROOT}/cgroup.procs`)).split("\n").filter(Boolean)) {
      await Deno.writeTextFile(`${ROOT}/init/cgroup.procs`, pid).catch(() => {/* It has exited. */});
    }
  }
  await enableControllers(ROOT);
}
