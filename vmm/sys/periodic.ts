import type { Logger } from "pino";

/**
 * Background work that repeats, never overlaps itself, and logs a failure once however often it recurs. It runs at
 * multiples of its interval, so that tasks wake their thread together: waking costs more than most of them.
 */
export function runPeriodically(name: string, intervalMs: number, log: Logger, work: () => unknown): AsyncDisposable {
  let [isStopped, isFailing] = [false, false];
  let running: Promise<void> | undefined;
  let dueMs = 0;
  let timer = schedule();

  function schedule(): ReturnType<typeof setTimeout> {
    const nowMs = performance.now();
    // A timer may fire a little early.
    dueMs = (Math.floor(Math.max(nowMs, dueMs) / intervalMs) + 1) * intervalMs;
    return setTimeout(() => running = run(), Math.ceil(dueMs - nowMs));
  }

  async function run(): Promise<void> {
    try {
      await work();
      isFailing = false;
    } catch (err) {
      if (!isFailing) log.warn({ err }, `Cannot ${name}; will keep trying`);
      isFailing = true;
    }
    if (!isStopped) timer = schedule();
  }

  return {
    async [Symbol.asyncDispose](): Promise<void> {
      isStopped = true;
      clearTimeout(timer);
      await running;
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
