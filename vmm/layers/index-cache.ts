import { setImmediate } from "node:timers/promises";
import type { Stack } from "./layer-id.ts";
import type { LayerIndex } from "./lsmt.ts";
import { Mappings } from "./mappings.ts";
import type { SealedLayer } from "./sealed-layer.ts";
import { stackIndexes } from "./stack-reader.ts";

/** About 12 MiB. */
const MAX_ROWS = 2 ** 19;
/** What an entry costs beside its rows, counted in rows. */
const ENTRY_ROWS = 64;
/** Guests are served between the steps of building an index that is larger. */
const YIELD_AFTER_ROWS = 2 ** 15;

/** Remembers the indexes of recent layers and stacks. A stack is most often a known one with a layer added. */
export class IndexCache {
  /** The least recently used comes first. */
  readonly #indexes = new Map<string, LayerIndex>();
  #rows = 0;

  /** `layers` are those of `stack`. They are read only if their index is not known. */
  async indexOf(stack: Stack, layers: readonly SealedLayer[]): Promise<LayerIndex> {
    let known = stack.length;
    while (known > 0 && !this.#indexes.has(stack.slice(0, known).join())) known--;
    const lower = this.#recall(stack.slice(0, known).join()) ?? { sizeBytes: 0, mappings: new Mappings() };
    if (known === stack.length) return lower;
    const uppers = await Promise.all(
      stack.slice(known).map(async (id, at) =>
        this.#recall(id) ?? this.#remember(id, await layers[known + at].readIndex())
      ),
    );
    let index = lower;
    for (const [at, upper] of uppers.entries()) {
      if (index.mappings.count > YIELD_AFTER_ROWS) await setImmediate();
      index = stackIndexes(index, upper, known + at);
    }
    return this.#remember(stack.join(), index);
  }

  #recall(key: string): LayerIndex | undefined {
    const index = this.#indexes.get(key);
    return index && this.#remember(key, index);
  }

  #remember(key: string, index: LayerIndex): LayerIndex {
    this.#forget(key);
    if (costInRows(index) > MAX_ROWS) return index;
    this.#indexes.set(key, index);
    this.#rows += costInRows(index);
    while (this.#rows > MAX_ROWS) this.#forget(this.#indexes.keys().next().value!);
    return index;
  }

  #forget(key: string): void {
    const index = this.#indexes.get(key);
    if (index) this.#rows -= costInRows(index);
    this.#indexes.delete(key);
  }
}

function costInRows({ mappings }: LayerIndex): number {
  return mappings.offsets.length + ENTRY_ROWS;
}
