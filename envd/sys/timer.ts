import { Descriptor } from "./descriptor.ts";
import { checked, libc, O_CLOEXEC, O_NONBLOCK } from "./libc.ts";

/** It stands still while the guest is paused and ignores the wall clock, so a pause never uses up a deadline. */
const CLOCK_MONOTONIC = 1;

/** A `struct timespec`. */
export function timespec(ms: number): [seconds: bigint, nanoseconds: bigint] {
  return [BigInt(Math.floor(ms / 1000)), BigInt(Math.floor((ms % 1000) * 1e6))];
}

/** Calls `onTick` every `periodMs` until it is disposed of. */
export function startTimer(periodMs: number, onTick: () => void): Disposable {
  const timer = new Descriptor(checked("make a timer", libc().timerfd_create(CLOCK_MONOTONIC, O_NONBLOCK | O_CLOEXEC)));
  const period = timespec(Math.max(1, periodMs));
  libc().timerfd_settime(timer.fd, 0, BigInt64Array.of(...period, ...period), null);
  (async () => {
    while (true) {
      await timer.whenReadable();
      if (timer.isClosed) return;
      if (timer.readNow()?.length) onTick();
    }
  })();
  return timer;
}

/** Waits for `work`, but no longer than `limitMs`. Says whether it finished. */
export async function finishesWithin(limitMs: number, work: Promise<unknown>): Promise<boolean> {
  const { promise: expired, resolve } = Promise.withResolvers<boolean>();
  using _timer = startTimer(limitMs, () => resolve(false));
  return await Promise.race([work.then(() => true), expired]);
}

export async function sleep(ms: number): Promise<void> {
  await finishesWithin(ms, new Promise(() => {}));
}
