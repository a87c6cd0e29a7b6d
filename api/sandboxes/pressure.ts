import type { Logger } from "pino";
import type { Machine } from "../../vmm/index.ts";
import type { Context } from "./context.ts";
import type { Sleep } from "./sleep.ts";

/** Long enough that any request which has been sent its way has arrived. */
const MIN_IDLE_MS = 1000;
/** How long freed pages take to reach the host. */
const RECLAIM_PATIENCE_MS = 5000;
/** For so long a critical level must outlast all else, before a sandbox is ended. */
const LAST_RESORT_MS = 3000;
/** A shorter look cannot tell an idle guest from a busy one. */
const SAMPLE_INTERVAL_MS = 500;

/** Frees memory when the host is short of it, by the gentlest means first. Admission has stopped by itself. */
export class PressureRelief {
  #reclaimedAtMs = -Infinity;
  #sampledAtMs = -Infinity;
  #criticalSinceMs?: number;

  constructor(private readonly context: Context, private readonly sleep: Sleep, private readonly log: Logger) {}

  async relieve(): Promise<void> {
    const { host, running } = this.context;
    const [level, nowMs] = [running.size > 0 ? host.memory.level : "ample", performance.now()];
    if (level !== "critical") this.#criticalSinceMs = undefined;
    if (level === "ample") return;
    if (host.ready.size > 0) return await host.ready.empty();
    if (nowMs - this.#sampledAtMs >= SAMPLE_INTERVAL_MS) {
      this.#sampledAtMs = nowMs;
      await host.sampleActivity();
    }

    if (nowMs - this.#reclaimedAtMs > 4 * RECLAIM_PATIENCE_MS && host.reclaim(0)) this.#reclaimedAtMs = nowMs;
    if (level === "short" && nowMs - this.#reclaimedAtMs < RECLAIM_PATIENCE_MS) return;

    const machines = running.entries.map(({ machine }) => machine).filter(({ gone }) => !gone.aborted);
    const idle = machines.filter(({ activity }) => activity.idleMs >= MIN_IDLE_MS);
    for (const machine of idle.sort((a, b) => b.activity.idleMs - a.activity.idleMs)) {
      this.sleep.startForMemory(machine);
    }

    if (level !== "critical" || this.sleep.isUnderWay) return void (this.#criticalSinceMs = undefined);
    if (nowMs - (this.#criticalSinceMs ??= nowMs) < LAST_RESORT_MS) return;
    this.#criticalSinceMs = undefined;
    const victim = furthestOverShare(machines);
    if (!victim) return;
    const { identity: { sandboxId }, activity: { ownBytes } } = victim;
    this.log.warn({ sandboxId, team: running.teamOf(sandboxId), ownBytes }, "Ending a sandbox for lack of memory");
    const detail = `The host ran out of memory. With ${
      Math.round(ownBytes / 2 ** 20)
    } MiB, it was furthest over its share`;
    await victim.end({ reason: "out_of_memory", detail });
  }
}

/** Each one's fair share of what they all use goes by its size. */
export function furthestOverShare<Vm extends Pick<Machine, "size"> & { activity: { ownBytes: number } }>(
  machines: Vm[],
): Vm | undefined {
  const total = (of: (machine: Vm) => number): number => machines.reduce((sum, machine) => sum + of(machine), 0);
  const bytesPerMiB = total(({ activity }) => activity.ownBytes) / total(({ size }) => size.memoryMiB);
  const excess = ({ activity, size }: Vm): number => activity.ownBytes - size.memoryMiB * bytesPerMiB;
  return machines.toSorted((a, b) => excess(b) - excess(a)).at(0);
}
