import { setTimeout as sleep } from "node:timers/promises";
import pRetry, { type RetryContext } from "p-retry";
import pTimeout from "p-timeout";
import { messageOf, VmmError } from "./errors.ts";

/** A limit that is left out does not apply. */
export interface RetryLimits {
  attempts?: number;
  /** For all attempts together. */
  totalMs?: number;
  /** After this, one attempt is given up for another, even if it pays no heed to its signal. */
  attemptMs?: number;
  /** Each later pause is twice as long, up to two seconds. */
  firstPauseMs?: number;
  signal?: AbortSignal;
}

/** A server that asks for a longer wait is not waited for. */
const MAX_RETRY_AFTER_MS = 60_000;

/** The server has said when to come back. */
export class RetryAfterError extends VmmError {
  constructor(message: string, readonly waitMs: number) {
    super("unavailable", `${message}. It asks for a wait of ${Math.ceil(waitMs / 1000)} s`);
  }
}

/**
 * Repeats a remote call until it succeeds or a limit is reached, and then fails as `unavailable`.
 * A `VmmError` of any other kind is the remote side's last word, and is passed on at once.
 */
export function withRetries<T>(
  action: string,
  { attempts = Infinity, totalMs = Infinity, attemptMs = Infinity, firstPauseMs = 25, signal }: RetryLimits,
  attempt: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = performance.now() + totalMs;
  const attemptInTime = (): Promise<T> => {
    const givenUp = new AbortController();
    const milliseconds = Math.min(attemptMs, Math.max(deadline - performance.now(), 1));
    return pTimeout(attempt(givenUp.signal), { milliseconds, signal, message: "no answer in time" }).catch((cause) => {
      givenUp.abort(cause);
      if (cause instanceof VmmError && cause.code !== "unavailable") throw cause;
      throw new VmmError("unavailable", `Cannot ${action}: ${messageOf(cause)}`, { cause });
    });
  };
  return pRetry(attemptInTime, {
    retries: attempts - 1,
    minTimeout: firstPauseMs,
    maxTimeout: 2000,
    randomize: true,
    signal,
    async shouldRetry({ error: { code, cause }, retryDelay }: RetryContext & { error: Partial<VmmError> }) {
      const waitMs = cause instanceof RetryAfterError ? cause.waitMs : 0;
      const isInTime = waitMs <= MAX_RETRY_AFTER_MS && performance.now() + waitMs + retryDelay < deadline;
      return code === "unavailable" && isInTime && await sleep(waitMs, true, { signal }).catch(() => false);
    },
  });
}
