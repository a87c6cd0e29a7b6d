import { AsyncLocalStorage } from "node:async_hooks";

/** Follows one request through its awaits, so that log lines carry its id and its time is known by phase. */
export class Trace {
  readonly startedMs: number = performance.now();
  readonly phasesMs: Map<string, number> = new Map();
  /** Who made the request, once that is known. */
  caller?: { teamId: string; keyId?: string; keyName?: string };
  #lastMarkMs = this.startedMs;

  constructor(readonly requestId: string) {}

  run<T>(work: () => T): T {
    return current.run(this, work);
  }

  mark(phase: string): void {
    const nowMs = performance.now();
    this.phasesMs.set(phase, (this.phasesMs.get(phase) ?? 0) + nowMs - this.#lastMarkMs);
    this.#lastMarkMs = nowMs;
  }
}

const current = new AsyncLocalStorage<Trace | undefined>();

export function currentTrace(): Trace | undefined {
  return current.getStore();
}

/** Books the time since the previous mark to `phase`. */
export function endPhase(phase: string): void {
  current.getStore()?.mark(phase);
}

/** For one of several parallel parts of a request. It keeps the id, but its phases overlap and are not booked. */
export function branchTrace<T>(work: () => T): T {
  const { requestId = "", caller } = current.getStore() ?? {};
  return Object.assign(new Trace(requestId), { caller }).run(work);
}

/** For work that a request sets off but does not wait for. */
export function untraced<T>(work: () => T): T {
  return current.run(undefined, work);
}
