import { setTimeout as sleep } from "node:timers/promises";
import { VmmError } from "../../sys/errors.ts";

const RETRY_DELAYS_MS = [250, 1000];

/** Repeats an attempt for as long as it fails as `unavailable`, three times in all. */
export async function withRetries<T>(attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (const delayMs of RETRY_DELAYS_MS) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof VmmError && error.code === "unavailable")) throw error;
      await sleep(delayMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }
  return await attempt();
}
