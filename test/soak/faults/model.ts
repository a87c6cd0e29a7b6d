/**
 * What a sandbox may hold. After a call whose answer was lost there are several possibilities, so the model is a list
 * of them, which each later answer narrows. An answer that fits none is a lost or a wrong state.
 *
 * A possibility is `{ state, slots, lastPause }`, where the last two map the names of slots to their digests.
 */
import { isDeepStrictEqual } from "node:util";

const whenRunning = (change) => (now) => now.state === "running" ? change(now) : [];
const paused = (now) => ({ ...now, state: "paused", lastPause: now.slots });

/** Each takes a possibility to those that follow if the call succeeds: to none, if it cannot succeed there. */
export const CALLS = {
  write: (slot, digest) => whenRunning((now) => [{ ...now, slots: { ...now.slots, [slot]: digest } }]),
  read: (slots) => whenRunning((now) => isDeepStrictEqual(now.slots, slots) ? [now] : []),
  pause: whenRunning((now) => [paused(now)]),
  /** The pause may have been recorded even if the guest then ran on. */
  failedPause: whenRunning((now) => [paused(now), { ...paused(now), state: "running" }]),
  connect: (now) => now.state === "running" || now.state === "paused" ? [{ ...now, state: "running" }] : [],
  capture: (now) => now.state === "running" || now.state === "paused" ? [now] : [],
  kill: (now) => now.state === "running" || now.state === "paused" ? [{ ...now, state: "killed" }] : [],
  ended: (reason) => (now) => now.state === reason ? [now] : [],
};

/** What a fault can do to a sandbox unasked. */
const EFFECTS = {
  stop: CALLS.pause,
  vmLoss: whenRunning((now) => [
    now.pausesOnTimeout && now.lastPause
      ? { ...now, state: "paused", slots: now.lastPause }
      : { ...now, state: "host_fault" },
  ]),
};

/** The possibilities after a call, with the `effects` of faults coming before it, after it, or not at all. */
export function after(possibilities, call, effects) {
  const withEffects = (list) => {
    const more = distinct([...list, ...effects.flatMap((name) => list.flatMap(EFFECTS[name]))]);
    return more.length === list.length ? list : withEffects(more);
  };
  return withEffects(distinct(withEffects(possibilities).flatMap(call)));
}

/** For a call that failed, and so may or may not have happened. */
export const perhaps = (call) => (now) => [now, ...call(now)];

export function distinct(list) {
  return list.filter((item, index) => list.findIndex((other) => isDeepStrictEqual(other, item)) === index);
}
