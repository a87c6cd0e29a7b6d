import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";

/** Background work that repeats, never overlaps itself, and logs a failure once however often it recurs. */
export function runPeriodically(name: string, intervalMs: number, log: Logger, work: () => unknown): AsyncDisposable {
  const stopped = new AbortController();
  const loop = (async (): Promise<void> => {
    let failing = false;
    while (await sleep(intervalMs, true, { signal: stopped.signal }).catch(() => false)) {
      try {
        await work();
        failing = false;
      } catch (err) {
        if (!failing) log.warn({ err }, `Cannot ${name}; will keep trying`);
        failing = true;
      }
    }
  })();
  return {
    [Symbol.asyncDispose]: (): Promise<void> => {
      stopped.abort();
      return loop;
    },
  };
}

/** Several such tasks, which stop together. */
export function runAllPeriodically(
  log: Logger,
  tasks: [name: string, intervalMs: number, work: () => unknown][],
): AsyncDisposable {
  const running = new AsyncDisposableStack();
  for (const [name, intervalMs, work] of tasks) running.use(runPeriodically(name, intervalMs, log, work));
  return running;
}
