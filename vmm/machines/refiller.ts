import type { Logger } from "pino";
import { untraced } from "../sys/trace.ts";

/** Where starts could use every core, pools are refilled only when this long has passed since the last. */
const QUIET_MS = 100;
const RETRY_MS = 2000;

export interface Pool {
  /** Begins one step towards the wanted size, if one is needed beside those under way. */
  adjust(): Promise<void> | undefined;
}

/** Refills pools, several steps at once, with the cores that starts leave free. The first pool comes first. */
export class Refiller {
  readonly #steps = new Set<Promise<void>>();
  #starts = 0;
  #quietAtMs = 0;
  #retryAtMs = 0;
  #isFailing = false;
  #isClosed = false;
  #timer?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly pools: readonly Pool[],
    private readonly log: Logger,
    private readonly cores: number = navigator.hardwareConcurrency,
  ) {}

  /** Counts a start until the result is disposed of. */
  duringStart(): Disposable {
    this.#starts++;
    return {
      [Symbol.dispose]: (): void => {
        this.#starts--;
        this.#quietAtMs = Date.now() + QUIET_MS;
        // Not at once, so that the start's answer leaves first.
        this.#wakeAt(this.#freeCores > 0 ? 0 : this.#quietAtMs);
      },
    };
  }

  /** To be called when a pool may want something. */
  wake(): void {
    if (this.#isClosed) return;
    if (Date.now() < this.#retryAtMs) return this.#wakeAt(this.#retryAtMs);
    const isQuiet = this.#starts === 0 && Date.now() >= this.#quietAtMs;
    const allowed = Math.max(this.#freeCores, isQuiet ? 1 : 0);
    if (allowed === 0 && this.#starts === 0) return this.#wakeAt(this.#quietAtMs);
    for (const pool of this.pools) {
      for (let step; this.#steps.size < allowed && (step = untraced(() => pool.adjust()));) this.#track(step);
    }
  }

  /** Waits for the steps under way. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    await Promise.all(this.#steps);
  }

  /** Half the host is left to the running guests. */
  get #freeCores(): number {
    return Math.floor(this.cores / 2) - this.#starts - 2;
  }

  #wakeAt(timeMs: number): void {
    clearTimeout(this.#timer);
    if (!this.#isClosed) this.#timer = setTimeout(() => this.wake(), Math.max(0, timeMs - Date.now()));
  }

  #track(step: Promise<void>): void {
    const done = step.then(() => void (this.#isFailing = false), (err) => {
      if (!this.#isFailing) this.log.warn({ err }, "Cannot refill the pools; will keep trying");
      this.#isFailing = true;
      this.#retryAtMs = Date.now() + RETRY_MS;
    }).then(() => {
      this.#steps.delete(done);
      this.wake();
    });
    this.#steps.add(done);
  }
}
