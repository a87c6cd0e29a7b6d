import { totalmem } from "node:os";

export interface CaptureLimits {
  /** The changed memory of the captures under way. One that is larger runs alone. */
  bytes: number;
  count: number;
}

interface Waiter {
  bytes: number;
  admit(turn: Disposable): void;
}

/** A capture holds its pages a second time, in a tmpfs or the page cache, and keeps a thread busy. */
export function captureLimitsOfThisHost(): CaptureLimits {
  return { bytes: totalmem() / 16, count: Math.min(16, Math.max(4, navigator.hardwareConcurrency)) };
}

/** Decides when a capture of memory may begin. Tenants take turns, and each tenant's captures go in order. */
export class CaptureQueue {
  /** The tenant whose turn it is comes first. */
  readonly #queues = new Map<string, Set<Waiter>>();
  readonly #running = new Set<Waiter>();

  constructor(private readonly limits: CaptureLimits) {}

  /** The turn lasts until it is disposed, which may be done twice. */
  async enter(tenant: string, bytes: number, signal: AbortSignal): Promise<Disposable> {
    signal.throwIfAborted();
    const { promise, resolve: admit, reject } = Promise.withResolvers<Disposable>();
    const waiter = { bytes, admit };
    const leave = (): void => {
      this.#queues.get(tenant)?.delete(waiter);
      reject(signal.reason);
      this.#advance();
    };
    signal.addEventListener("abort", leave);
    this.#queues.set(tenant, (this.#queues.get(tenant) ?? new Set<Waiter>()).add(waiter));
    this.#advance();
    return await promise.finally(() => signal.removeEventListener("abort", leave));
  }

  #advance(): void {
    // A tenant that is put back at the end comes round again in this same loop.
    for (const [tenant, queue] of this.#queues) {
      const [waiter] = queue;
      if (waiter && !this.#hasRoomFor(waiter)) return;
      this.#queues.delete(tenant);
      if (!waiter) continue;
      queue.delete(waiter);
      this.#queues.set(tenant, queue);
      this.#running.add(waiter);
      waiter.admit({ [Symbol.dispose]: () => void (this.#running.delete(waiter) && this.#advance()) });
    }
  }

  #hasRoomFor({ bytes }: Waiter): boolean {
    const totalBytes = [...this.#running].reduce((sum, running) => sum + running.bytes, bytes);
    return this.#running.size === 0 || this.#running.size < this.limits.count && totalBytes <= this.limits.bytes;
  }
}
