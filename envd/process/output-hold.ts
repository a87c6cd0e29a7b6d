/**
 * Stops all output for a pause. Were the guest captured between sending a chunk and hearing that it arrived, the
 * restored one would send that chunk again.
 */
import { sleep, startTimer } from "../sys/timer.ts";
import type { Output } from "./output.ts";

const POLL_MS = 2;
const MAX_WAIT_MS = 1000;
/** In case no pause follows, and the host does not say so. */
const MAX_HOLD_MS = 10_000;

export class OutputHold {
  #expiry?: Disposable;

  constructor(private readonly outputs: () => Output[]) {}

  get isOn(): boolean {
    return this.#expiry !== undefined;
  }

  /** Resolves once all that was sent is acknowledged. */
  async begin(): Promise<void> {
    this.#expiry?.[Symbol.dispose]();
    this.#expiry = startTimer(MAX_HOLD_MS, () => this.end());
    const deadlineMs = performance.now() + MAX_WAIT_MS;
    while (this.outputs().some((output) => output.isInFlight) && performance.now() < deadlineMs) await sleep(POLL_MS);
  }

  end(): void {
    if (!this.#expiry) return;
    this.#expiry[Symbol.dispose]();
    this.#expiry = undefined;
    for (const output of this.outputs()) output.notifyReaders();
  }
}
