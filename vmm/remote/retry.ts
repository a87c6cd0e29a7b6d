import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, VmmError } from "../sys/errors.ts";

export interface Patience {
  /** For all attempts together. */
  totalMs: number;
  /** After this, one attempt is given up for another. */
  attemptMs: number;
  signal?: AbortSignal;
}

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;

/**
 * Repeats a remote call until it succeeds or patience runs out, and then fails as `unavailable`.
 * A `VmmError` of any other kind is the remote side's last word, and is passed on at once.
 */
export async function withRetries<T>(
  action: string,
  { totalMs, attemptMs, signal }: Patience,
  attempt: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = performance.now() + totalMs;
  for (let pauseMs = FIRST_PAUSE_MS;; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    try {
      return await withTimeout(Math.min(attemptMs, Math.max(deadline - performance.now(), 1)), signal, attempt);
    } catch (cause) {
      signal?.throwIfAborted();
      if (cause instanceof VmmError && cause.code !== "unavailable") throw cause;
      if (performance.now() + pauseMs >= deadline) {
        throw new VmmError("unavailable", `Cannot ${action}: ${messageOf(cause)}`, { cause });
      }
    }
    await sleep(pauseMs * (0.5 + Math.random() / 2), undefined, { signal });
  }
}

/** Rejects on time even if `attempt` pays no heed to its signal. */
async function withTimeout<T>(
  timeoutMs: number,
  outer: AbortSignal | undefined,
  attempt: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer?.throwIfAborted();
  const controller = new AbortController();
  const { promise: aborted, reject } = Promise.withResolvers<never>();
  const abort = (reason: unknown) => {
    reject(reason);
    controller.abort(reason);
  };
  const onOuterAbort = () => abort(outer?.reason);
  const timer = setTimeout(() => abort(new Error("no answer in time")), timeoutMs);
  outer?.addEventListener("abort", onOuterAbort);
  try {
    return await Promise.race([attempt(controller.signal), aborted]);
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener("abort", onOuterAbort);
  }
}
