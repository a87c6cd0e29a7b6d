import type { Shape } from "../hypervisor/hypervisor.ts";
import type { LayerId } from "../layers/layer-id.ts";
import type { Manifest } from "../snapshots/manifest.ts";
import { sizeOf } from "../snapshots/sizes.ts";
import { Demand } from "./demand.ts";
import type { Machine } from "./machine.ts";

/** What a guest is taken to cost until one of its template has been measured. */
const FIRST_GUESS_BYTES = 32 * 2 ** 20;
/** A template whose guest could not be made ready is left alone for this long, so that it holds up no other. */
const RETRY_MS = 30_000;

export interface PoolTarget {
  manifest: Manifest;
  count: number;
}

export interface PoolSource {
  hasRoomFor(shape: Shape): boolean;
  /** A frozen guest, and the memory that it does not share. */
  prepare(manifest: Manifest): Promise<{ machine: Machine; ownBytes: number }>;
}

interface Entry {
  manifest: Manifest;
  /** What the operator asked for, which the budget does not limit. */
  fixedCount: number;
  demand: Demand;
  ready: Machine[];
  preparing: number;
  bytesEach: number;
  isMeasured: boolean;
  retryAtMs: number;
}

/**
 * Guests that are already restored, and frozen until a create gives them an identity. None is ever used twice.
 * Each template has as many as its recent creates call for, as far as the memory budget goes.
 */
export class ReadyPool {
  readonly counts = { hits: 0, misses: 0 };
  /** By device state, which no two snapshots share. */
  readonly #entries = new Map<LayerId | undefined, Entry>();
  /** Those that are on their way out, and still hold their share of the host. */
  readonly #leaving = new Map<Machine, Promise<void>>();

  constructor(private readonly source: PoolSource, private readonly budgetBytes: number) {}

  get size(): number {
    return [...this.#entries.values()].reduce((sum, { ready }) => sum + ready.length, 0);
  }

  /** The part of the host that the pool gives up when sandboxes need it. */
  get held(): Shape {
    const shapes = [...this.#entries.values()].flatMap(({ ready }) => ready.map(({ size }) => size));
    const sum = (field: keyof Shape): number => shapes.reduce((total, shape) => total + shape[field], 0);
    return { vcpus: sum("vcpus"), memoryMiB: sum("memoryMiB") };
  }

  /** Replaces the operator's counts. */
  setTargets(targets: readonly PoolTarget[]): void {
    for (const entry of this.#entries.values()) entry.fixedCount = 0;
    for (const { manifest, count } of targets) if (manifest.memory) this.#entryFor(manifest).fixedCount = count;
  }

  noteCreate(template: Manifest): void {
    if (template.memory && this.budgetBytes > 0) this.#entryFor(template).demand.noteCreate();
  }

  take(manifest: Manifest): Machine | undefined {
    const entry = this.#entries.get(manifest.memory?.deviceState);
    if (!entry) return undefined;
    this.#dropDead(entry);
    const machine = entry.ready.shift();
    this.counts[machine ? "hits" : "misses"]++;
    return machine;
  }

  /** Ends one guest, of the template that was used longest ago, unless one is ending already. */
  giveWay(): void {
    if (this.#leaving.size > 0) return;
    const machine = this.#byRecentUse().findLast(({ ready }) => ready.length > 0)?.ready.pop();
    if (machine) this.#end(machine);
  }

  /** Ends all its guests, and waits for that. */
  async empty(): Promise<void> {
    for (const { ready } of this.#entries.values()) for (const machine of ready.splice(0)) this.#end(machine);
    await Promise.all(this.#leaving.values());
  }

  /** Forgets the snapshots that no longer exist, and waits until their guests have ended. */
  async retain(inUse: ReadonlySet<LayerId | undefined>): Promise<void> {
    for (const [key, entry] of this.#entries) {
      if (inUse.has(key)) continue;
      this.#entries.delete(key);
      for (const machine of entry.ready) this.#end(machine);
    }
    await Promise.all(this.#leaving.values());
  }

  close(): Promise<void> {
    return this.retain(new Set());
  }

  /** Ends the guests that are too many, and begins to add one that is lacking. */
  adjust(): Promise<void> | undefined {
    const lacking: Entry[] = [];
    for (const [entry, count] of this.#wantedCounts()) {
      this.#dropDead(entry);
      for (const machine of entry.ready.splice(count)) this.#end(machine);
      if (countOf(entry) < count && entry.retryAtMs <= Date.now()) lacking.push(entry);
      const isUnused = entry.fixedCount + entry.demand.count + entry.preparing === 0;
      if (isUnused) this.#entries.delete(entry.manifest.memory?.deviceState);
    }
    const entry = lacking.sort((a, b) => countOf(a) - countOf(b))
      .find(({ manifest }) => this.source.hasRoomFor(sizeOf(manifest)));
    return entry && this.#add(entry);
  }

  /** The budget goes first to one guest for each template, and then to more, the most recently used first. */
  #wantedCounts(): Map<Entry, number> {
    const counts = new Map(this.#byRecentUse().map((entry) => [entry, entry.fixedCount]));
    let leftBytes = this.budgetBytes;
    for (const most of [1, Infinity]) {
      for (const [entry, count] of counts) {
        const more = Math.min(Math.min(entry.demand.count, most) - count, Math.floor(leftBytes / entry.bytesEach));
        if (more <= 0) continue;
        counts.set(entry, count + more);
        leftBytes -= more * entry.bytesEach;
      }
    }
    return counts;
  }

  async #add(entry: Entry): Promise<void> {
    entry.preparing++;
    try {
      const { machine, ownBytes } = await this.source.prepare(entry.manifest);
      // The largest so far, or else guests that differ a little would come and go at the edge of the budget.
      entry.bytesEach = Math.max(entry.isMeasured ? entry.bytesEach : 1, ownBytes);
      entry.isMeasured = true;
      if (this.#entries.get(entry.manifest.memory?.deviceState) === entry) entry.ready.push(machine);
      else await machine.destroy();
    } catch (error) {
      entry.retryAtMs = Date.now() + RETRY_MS;
      throw error;
    } finally {
      entry.preparing--;
    }
  }

  #end(machine: Machine): void {
    this.#leaving.set(machine, machine.destroy().finally(() => this.#leaving.delete(machine)));
  }

  #dropDead(entry: Entry): void {
    for (const machine of entry.ready) if (machine.gone.aborted) this.#end(machine);
    entry.ready = entry.ready.filter(({ gone }) => !gone.aborted);
  }

  #byRecentUse(): Entry[] {
    return [...this.#entries.values()].sort((a, b) => b.demand.lastMs - a.demand.lastMs);
  }

  #entryFor(manifest: Manifest): Entry {
    const key = manifest.memory?.deviceState;
    const blank = { fixedCount: 0, preparing: 0, bytesEach: FIRST_GUESS_BYTES, isMeasured: false, retryAtMs: 0 };
    if (!this.#entries.has(key)) this.#entries.set(key, { ...blank, manifest, demand: new Demand(), ready: [] });
    return this.#entries.get(key)!;
  }
}

function countOf({ ready, preparing }: Entry): number {
  return ready.length + preparing;
}
