import { settleAll } from "../sys/settle.ts";

/** The result of I/O: nothing if it was done at once, which keeps promises off the hot path, else its completion. */
export type Pending = void | Promise<void>;

/** Fails only once all have ended, so that no read lands in a buffer that is in use again. */
export async function allFinished(pending: Promise<void>[]): Promise<void> {
  await settleAll(pending);
}

/** Starts each step without waiting for the one before. */
export function together(...steps: (() => Pending)[]): Pending {
  const pending: Promise<void>[] = [];
  try {
    for (const step of steps) {
      const result = step();
      if (result) pending.push(result);
    }
  } catch (error) {
    pending.push(Promise.reject(error));
  }
  if (pending.length > 0) return allFinished(pending);
}
