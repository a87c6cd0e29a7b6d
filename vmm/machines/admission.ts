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
  /** Counts up with each arrival. */
  arrival: number;
  sinceMs: number;
  outcome: PromiseWithResolvers<Ticket>;
}

/**
 * Decides when a VM may start. Tenants take turns, and each tenant's requests go in order. A request that fits goes
 * ahead of one that does not, until those that went ahead are all that keeps it waiting.
 */
export class Admission {
  readonly used: Shape = { vcpus: 0, memoryMiB: 0 };
  /** The tenant whose turn it is comes first. */
  readonly #queues = new Map<string, Waiter[]>();
  /** The live VMs that went ahead of a request for which there was no room. */
  readonly #overtakers = new Set<Waiter>();
  #arrivals = 0;
  #starting = 0;
  #lastAdmittedMs = 0;
  #recheck?: ReturnType<typeof setTimeout>;

  /**
   * `isLowOnMemory` reports the host's real state, which overcommit makes differ from the sums kept here.
   * `onShortage` is called again and again while a request waits for room.
   */
  constructor(
    readonly limits: AdmissionLimits,
    private readonly isLowOnMemory: () => boolean,
    private readonly onShortage: () => void = () => {},
  ) {}

  get starting(): number {
    return this.#starting;
  }

  get queued(): number {
    return [...this.#queues.values()].reduce((sum, queue) => sum + queue.length, 0);
  }

  queuedFor(tenant: string): number {
    return this.#queues.get(tenant)?.length ?? 0;
  }

  /** Throws for a VM that could never fit. */
  checkShape(shape: Shape): void {
    const { largest } = this.limits;
    if (shape.vcpus <= largest.vcpus && shape.memoryMiB <= largest.memoryMiB) return;
    const limit = `${largest.vcpus} vCPUs and ${largest.memoryMiB} MiB`;
    const asked = `${shape.vcpus} vCPUs and ${shape.memoryMiB} MiB`;
    throw new VmmError("invalid", `A sandbox on this host has at most ${limit}, not ${asked}`);
  }

  admit(tenant: string, shape: Shape): Promise<Ticket> {
    return Promise.try(() => this.#enqueue(tenant, shape));
  }

  #enqueue(tenant: string, shape: Shape): Promise<Ticket> {
    const { queueLength } = this.limits;
    this.checkShape(shape);
    const waiter = { shape, arrival: this.#arrivals++, sinceMs: Date.now(), outcome: Promise.withResolvers<Ticket>() };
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
    return this.#fits(shape) && !this.isLowOnMemory();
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

  /** `without` are live VMs to leave out of the sum. */
  #fits(shape: Shape, without: readonly Waiter[] = []): boolean {
    return (["vcpus", "memoryMiB"] as const).every((field) =>
      without.reduce((used, other) => used - other.shape[field], this.used[field]) + shape[field]
      <= this.limits.capacity[field]
    );
  }

  #advance(): void {
    clearTimeout(this.#recheck);
    while (this.#queues.size > 0 && this.#starting < this.limits.concurrentStarts) {
      if (!this.#admitOne()) return this.#waitForRoom();
    }
  }

  #admitOne(): boolean {
    if (this.isLowOnMemory()) return false;
    const blocked = [...this.#queues.values()].flat().filter(({ shape }) => !this.#fits(shape))
      .sort((a, b) => a.arrival - b.arrival);
    const lastToPass =
      blocked.find(({ shape, arrival }) =>
        this.#fits(shape, [...this.#overtakers].filter((other) => other.arrival > arrival))
      )?.arrival ?? Infinity;
    for (const [tenant, queue] of this.#queues) {
      const waiter = queue.find(({ shape, arrival }) => arrival < lastToPass && this.#fits(shape));
      if (!waiter) continue;
      this.#queues.delete(tenant);
      if (queue.length > 1) this.#queues.set(tenant, queue.filter((other) => other !== waiter));
      if (blocked[0]?.arrival < waiter.arrival) this.#overtakers.add(waiter);
      else this.#lastAdmittedMs = Date.now();
      waiter.outcome.resolve(this.#start(waiter));
      return true;
    }
    return false;
  }

  /** A request that fits waits only for an older one, and so goes as soon as that gives up. */
  #waitForRoom(): void {
    const isLow = this.isLowOnMemory();
    const hasWaitedOut = ({ shape, sinceMs }: Waiter): boolean =>
      Date.now() - Math.max(sinceMs, this.#lastAdmittedMs) >= this.limits.fullWaitMs && (isLow || !this.#fits(shape));
    for (const [tenant, queue] of this.#queues) {
      const refused = new Set(queue.filter(hasWaitedOut));
      for (const { outcome } of refused) {
        outcome.reject(new VmmError("busy", "This host has no memory or CPU left for another sandbox"));
      }
      if (refused.size === queue.length) this.#queues.delete(tenant);
      else this.#queues.set(tenant, queue.filter((waiter) => !refused.has(waiter)));
    }
    this.#recheck = setTimeout(() => this.#advance(), 100);
    if (this.#queues.size > 0) this.onShortage();
  }

  #start(waiter: Waiter): Ticket {
    const share = this.reserve(waiter.shape);
    let starting = true;
    const started = (): void => {
      clearTimeout(timer);
      if (starting) this.#starting--;
      starting = false;
      this.#advance();
    };
    const timer = setTimeout(started, MAX_START_MS);
    this.#starting++;
    return {
      started,
      [Symbol.dispose]: (): void => {
        this.#overtakers.delete(waiter);
        share[Symbol.dispose]();
        started();
      },
    };
  }
}
