/** Whether a VM is at work, judged from outside it: asking a guest would wake it. */
import type { ActivitySample } from "../runners/runner.ts";

/** An idle guest stays well below this, even under the emulator. */
const IDLE_CPU_SHARE = 0.03;
/** Less than this is not worth waking a guest for. */
const MIN_RECLAIM_BYTES = 32 * 2 ** 20;
const MIN_RECLAIM_INTERVAL_MS = 30_000;

export class Activity {
  ownBytes = 0;
  /** When the proxy was last told where the guest is. */
  requestedAtMs = 0;
  /** How many requests to the guest are under way. The proxy sets it. */
  countClients: () => number = () => 0;
  #activeAtMs = performance.now();
  #sampledAtMs = 0;
  #reclaimedAtMs = -Infinity;
  #leastBytesSinceReclaim = 0;

  /** Only up to the last sample, since nothing is known of the time after it. */
  get idleMs(): number {
    return this.countClients() > 0 ? 0 : Math.max(0, this.#sampledAtMs - this.#activeAtMs);
  }

  get isWorthReclaiming(): boolean {
    return this.ownBytes - this.#leastBytesSinceReclaim > MIN_RECLAIM_BYTES
      && performance.now() - this.#reclaimedAtMs > MIN_RECLAIM_INTERVAL_MS;
  }

  touch(): void {
    this.#activeAtMs = performance.now();
  }

  noteRequest(): void {
    this.#activeAtMs = this.requestedAtMs = performance.now();
  }

  note({ cpuShare, hasTraffic, ownBytes }: ActivitySample): void {
    this.#sampledAtMs = performance.now();
    this.ownBytes = ownBytes;
    this.#leastBytesSinceReclaim = Math.min(this.#leastBytesSinceReclaim, ownBytes);
    if (cpuShare > IDLE_CPU_SHARE || hasTraffic || this.countClients() > 0) this.touch();
  }

  noteReclaim(): void {
    this.#reclaimedAtMs = performance.now();
    this.#leastBytesSinceReclaim = this.ownBytes;
  }
}
