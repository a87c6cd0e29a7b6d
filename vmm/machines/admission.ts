import type { Shape } from "../hypervisor/hypervisor.ts";
import { VmmError } from "../sys/errors.ts";

/** A guest that is slow to answer stops counting as a start after this long, so that it holds up nobody. */
const MAX_START_MS = 10_000;

export interface AdmissionLimits {
  /** What the running VMs may add up to, overcommit included. */
  capacity: Shape;
  /** The most that one VM may have. */
  largest: Shape;
  concurrentStarts: number;
  queueLength: number;
  /** How long a request waits while the host is full. Waiting behind other starts does not count. */
  fullWaitMs: number;
}

/** A VM's share of the host, held until it is disposed. */
export interface Ticket extends Disposable {
  /** Lets the next start begin. */
  started(): void;
}

interface Waiter {
  shape: Shape;
  sinceMs: number;
  outcome: PromiseWithResolvers<Ticket>;
}

/** Decides when a VM may start. Tenants take turns, and each tenant's requests go in order. */
export class Admission {
  readonly used: Shape = { vcpus: 0, memoryMiB: 0 };
  /** The tenant whose turn it is comes first. */
  readonly #queues = new Map<string, Waiter[]>();
  #starting = 0;
  #lastAdmittedMs = 0;
  #recheck?: ReturnType<typeof setTimeout>;

  /** `isLowOnMemory` reports the host's real state, which overcommit makes differ from the sums kept here. */
  constructor(readonly limits: AdmissionLimits, private readonly isLowOnMemory: () => boolean) {}

  get starting(): number {
    return this.#starting;
  }

  get queued(): number {
    return [...this.#queues.values()].reduce((sum, queue) => sum + queue.length, 0);
  }

  admit(tenant: string, shape: Shape): Promise<Ticket> {
    const { largest, queueLength } = this.limits;
    if (shape.vcpus > largest.vcpus || shape.memoryMiB > largest.memoryMiB) {
      const limit = `${largest.vcpus} vCPUs and ${largest.memoryMiB} MiB`;
      const asked = `${shape.vcpus} vCPUs and ${shape.memoryMiB} MiB`;
      return Promise.reject(new VmmError("invalid", `A sandbox on this host has at most ${limit}, not ${asked}`));
    }
    const waiter = { shape, sinceMs: Date.now(), outcome: Promise.withResolvers<Ticket>() };
    this.#queues.set(tenant, [...this.#queues.get(tenant) ?? [], waiter]);
    this.#advance();
    if (this.queued > queueLength) {
      // The tenant with the longest queue gives way, so that one burst does not lock the others out.
      const longest = [...this.#queues.values()].reduce((a, b) => b.length > a.length ? b : a);
      longest.pop()!.outcome.reject(new VmmError("busy", `${queueLength} sandboxes are already waiting to start`));
    }
    return waiter.outcome.promise;
  }

  hasRoomFor(shape: Shape): boolean {
    const { capacity } = this.limits;
    return this.used.vcpus + shape.vcpus <= capacity.vcpus
      && this.used.memoryMiB + shape.memoryMiB <= capacity.memoryMiB
      && !this.isLowOnMemory();
  }

  /** Counts a VM whether or not it fits: one that already runs, or that is about to replace one of its size. */
  reserve(shape: Shape): Ticket {
    let held = true;
    this.#count(shape, 1);
    return {
      started: (): void => {},
      [Symbol.dispose]: (): void => {
        if (held) this.#count(shape, -1);
        held = false;
        this.#advance();
      },
    };
  }

  #count(shape: Shape, sign: 1 | -1): void {
    this.used.vcpus += sign * shape.vcpus;
    this.used.memoryMiB += sign * shape.memoryMiB;
  }

  #advance(): void {
    clearTimeout(this.#recheck);
    // A tenant that is put back at the end comes round again in this same loop.
    for (const [tenant, queue] of this.#queues) {
      if (this.#starting >= this.limits.concurrentStarts) return;
      const waiter = queue.at(0);
      if (waiter && !this.hasRoomFor(waiter.shape)) return this.#waitForRoom();
      this.#queues.delete(tenant);
      queue.shift()?.outcome.resolve(this.#start(waiter!.shape));
      if (queue.length > 0) this.#queues.set(tenant, queue);
    }
  }

  #waitForRoom(): void {
    const hasWaitedOut = ({ sinceMs }: Waiter): boolean =>
      Date.now() - Math.max(sinceMs, this.#lastAdmittedMs) >= this.limits.fullWaitMs;
    for (const queue of this.#queues.values()) {
      while (queue.length > 0 && hasWaitedOut(queue[0])) {
        queue.shift()!.outcome.reject(new VmmError("busy", "This host has no memory or CPU left for another sandbox"));
      }
    }
    this.#recheck = setTimeout(() => this.#advance(), 100);
  }

  #start(shape: Shape): Ticket {
    const share = this.reserve(shape);
    let starting = true;
    const started = (): void => {
      clearTimeout(timer);
      if (starting) this.#starting--;
      starting = false;
      this.#advance();
    };
    const timer = setTimeout(started, MAX_START_MS);
    this.#starting++;
    this.#lastAdmittedMs = Date.now();
    return {
      started,
      [Symbol.dispose]: (): void => {
        share[Symbol.dispose]();
        started();
      },
    };
  }
}
