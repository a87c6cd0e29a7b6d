/** How short the host is of memory for VMs, within any cgroup that limits them. */
import type { MemoryRoom } from "../jails/cgroup.ts";

/** `short` stops new VMs and sets off reclaim. At `critical` the kernel is about to kill something. */
export type MemoryLevel = "ample" | "short" | "critical";

const FRESH_MS = 100;
/** Most hosts have no limit, and finding that out takes a read for each cgroup up to the root. */
const NO_LIMIT_FRESH_MS = 2000;
/** The share of the last 10 s in which all work waited for memory. */
const STALLED_PERCENT = 5;

export class MemoryGauge {
  #level: MemoryLevel = "ample";
  #readAtMs = -Infinity;
  #unlimitedAtMs = -Infinity;

  constructor(private readonly roomInCgroups: () => MemoryRoom[]) {}

  get level(): MemoryLevel {
    if (performance.now() - this.#readAtMs < FRESH_MS) return this.#level;
    this.#readAtMs = performance.now();
    const { total: totalBytes, available: availableBytes } = Deno.systemMemoryInfo();
    return this.#level = levelOf([{ totalBytes, availableBytes }, ...this.#rooms()], isStalling);
  }

  #rooms(): MemoryRoom[] {
    if (this.#readAtMs - this.#unlimitedAtMs < NO_LIMIT_FRESH_MS) return [];
    const rooms = this.roomInCgroups();
    if (rooms.length === 0) this.#unlimitedAtMs = this.#readAtMs;
    return rooms;
  }
}

/** "Available" counts page cache that guests may well need, which only shows as stalls. */
export function levelOf(rooms: MemoryRoom[], isStalling: () => boolean): MemoryLevel {
  const margins = Math.min(...rooms.map(({ totalBytes, availableBytes }) => availableBytes / marginOf(totalBytes)));
  if (margins < 0.2) return "critical";
  return margins < 1 || (margins < 2 && isStalling()) ? "short" : "ample";
}

/** A twentieth of a large host. A small one needs more than that to put a guest to sleep in time. */
function marginOf(totalBytes: number): number {
  return Math.max(totalBytes / 20, Math.min(totalBytes / 4, 2 ** 30));
}

function isStalling(): boolean {
  try {
    return Number(/^full avg10=(\S+)/m.exec(Deno.readTextFileSync("/proc/pressure/memory"))?.[1]) > STALLED_PERCENT;
  } catch {
    // The kernel may have PSI turned off.
    return false;
  }
}
