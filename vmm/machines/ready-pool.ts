import type { LayerId } from "../layers/layer-id.ts";
import type { Manifest } from "../snapshots/manifest.ts";
import type { Machine } from "./machine.ts";

export interface PoolTarget {
  manifest: Manifest;
  count: number;
}

/** Guests that are already restored, and frozen until a create gives them an identity. None is ever used twice. */
export class ReadyPool {
  readonly counts = { hits: 0, misses: 0 };
  /** Both by device state, which no two snapshots share. */
  #wanted = new Map<LayerId | undefined, PoolTarget>();
  readonly #ready = new Map<Machine, LayerId | undefined>();

  /** `prepare` gives nothing when the host has no room to spare. */
  constructor(private readonly prepare: (manifest: Manifest) => Promise<Machine | undefined>) {}

  get size(): number {
    return this.#ready.size;
  }

  setTargets(targets: readonly PoolTarget[]): void {
    this.#wanted = new Map(
      targets.filter(({ manifest }) => manifest.memory).map((one) => [keyOf(one.manifest), one]),
    );
  }

  take(manifest: Manifest): Machine | undefined {
    if (!this.#wanted.has(keyOf(manifest))) return undefined;
    const machine = this.#readyOf(manifest).find((machine) => !machine.gone.aborted);
    this.counts[machine ? "hits" : "misses"]++;
    if (machine) this.#ready.delete(machine);
    return machine;
  }

  /** Adds or removes one guest. False means that there is nothing to do. */
  async adjust(): Promise<boolean> {
    for (const [machine, key] of this.#ready) {
      if (this.#wanted.has(key) && !machine.gone.aborted) continue;
      this.#ready.delete(machine);
      await machine.destroy();
      return true;
    }
    const lacking = [...this.#wanted.values()].find(({ manifest, count }) => this.#readyOf(manifest).length < count);
    const machine = lacking && await this.prepare(lacking.manifest);
    if (machine) this.#ready.set(machine, keyOf(lacking.manifest));
    return machine !== undefined;
  }

  async close(): Promise<void> {
    this.setTargets([]);
    while (await this.adjust());
  }

  #readyOf(manifest: Manifest): Machine[] {
    return [...this.#ready].filter(([, key]) => key === keyOf(manifest)).map(([machine]) => machine);
  }
}

function keyOf(manifest: Manifest): LayerId | undefined {
  return manifest.memory?.deviceState;
}
