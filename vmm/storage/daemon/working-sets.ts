import type { LayerId, Stack } from "../../layers/layer-id.ts";
import type { Extent } from "../../layers/layer-sink.ts";

const MAX_BYTES = 32 * 2 ** 20;
/** As many as one system call takes. */
const MAX_EXTENTS = 1024;
const MAX_LINEAGES = 64;
/** Page faults jump about. Whoever starts by reading this much in ascending order is copying or warming the file. */
const SCAN_BYTES = 2 * 2 ** 20;

/**
 * Learns which pages a restored guest touches first. Every pause makes a new image with an empty page cache, but
 * guests that descend from one boot keep their kernel and envd in the same places, so one resume predicts the rest.
 */
export class WorkingSets {
  /** By lowest layer, the oldest first. */
  readonly #extents = new Map<LayerId, Extent[]>();

  /** In the order in which they were needed. */
  of(stack: Stack): Extent[] {
    return this.#extents.get(stack[0]) ?? [];
  }

  /** For a newly opened image: a function to tell of each read, if there is something to learn from them. */
  learnerFor(stack: Stack): ((offset: number, length: number) => void) | undefined {
    if (stack.length < 2 || this.of(stack).length > 0) return;
    const extents: Extent[] = [];
    this.#extents.set(stack[0], extents);
    if (this.#extents.size > MAX_LINEAGES) this.#extents.delete(this.#extents.keys().next().value!);
    let bytesLeft = MAX_BYTES;
    let isAscending = true;
    return (offset, length) => {
      if (bytesLeft < length || extents.length === MAX_EXTENTS) return;
      bytesLeft -= length;
      isAscending &&= offset > (extents.at(-1)?.offset ?? -1);
      extents.push({ offset, length });
      if (isAscending && MAX_BYTES - bytesLeft >= SCAN_BYTES) extents.length = bytesLeft = 0;
    };
  }
}
