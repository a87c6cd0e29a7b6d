/** Creates this close together come faster than a pool is refilled. */
const BURST_MS = 2000;
/** A burst counts in full for this long, and half as much after each further such time. */
const HALF_LIFE_MS = 60_000;
/** After this long with no create, nothing is wanted. */
export const UNUSED_MS = 5 * 60_000;

/** How many ready guests the recent creates from one template call for. */
export class Demand {
  #recentMs: number[] = [];
  #peak = { count: 0, atMs: 0 };

  get lastMs(): number {
    return this.#recentMs.at(-1) ?? 0;
  }

  get count(): number {
    const nowMs = Date.now();
    if (nowMs - this.lastMs >= UNUSED_MS) return 0;
    return Math.ceil(this.#peak.count / 2 ** Math.floor((nowMs - this.#peak.atMs) / HALF_LIFE_MS)) || 1;
  }

  noteCreate(): void {
    const nowMs = Date.now();
    const wanted = this.count;
    this.#recentMs = [...this.#recentMs.filter((atMs) => nowMs - atMs < BURST_MS), nowMs];
    if (this.#recentMs.length >= wanted) this.#peak = { count: this.#recentMs.length, atMs: nowMs };
  }
}
