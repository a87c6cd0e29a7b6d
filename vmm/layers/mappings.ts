import type { Extent } from "./layer-sink.ts";

/** The position of a mapping that reads as zeros, masking the layers below it. */
export const ZEROED = -1;

/**
 * Says where the ranges of an image are stored: ascending, never overlapping, all in bytes.
 * It is kept in columns, since an index can have millions of rows.
 */
export class Mappings {
  count = 0;
  offsets: Float64Array;
  ends: Float64Array;
  /** In the layer's file, or `ZEROED`. */
  positions: Float64Array;
  /** Which layer of a stack, counted from the lowest. */
  layers: Uint8Array;

  constructor(capacity = 64) {
    this.offsets = new Float64Array(capacity);
    this.ends = new Float64Array(capacity);
    this.positions = new Float64Array(capacity);
    this.layers = new Uint8Array(capacity);
  }

  /** The end of the last mapping. */
  get end(): number {
    return this.count === 0 ? 0 : this.ends[this.count - 1];
  }

  /** Adds a mapping after the others, joining it to the last one if it continues it. */
  push(offset: number, end: number, position: number, layer = 0): void {
    const last = this.count - 1;
    const continues = last >= 0 && this.ends[last] === offset && this.layers[last] === layer
      && this.positionAt(last, offset) === position;
    if (continues) {
      this.ends[last] = end;
      return;
    }
    if (this.count === this.offsets.length) this.#grow();
    this.offsets[this.count] = offset;
    this.ends[this.count] = end;
    this.positions[this.count] = position;
    this.layers[this.count++] = layer;
  }

  /** Where mapping `row` stores the byte at `offset`. */
  positionAt(row: number, offset: number): number {
    return this.positions[row] === ZEROED ? ZEROED : this.positions[row] + offset - this.offsets[row];
  }

  /** The first row that ends after `offset`, or `count`. */
  seek(offset: number): number {
    let low = 0;
    let high = this.count;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.ends[middle] > offset) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /** The ranges between `from` and `to` that are stored, as opposed to zeroed or absent. Neighbours are joined. */
  dataExtents(from = 0, to = Infinity): Extent[] {
    const extents: Extent[] = [];
    for (let row = this.seek(from); row < this.count && this.offsets[row] < to; row++) {
      if (this.positions[row] === ZEROED) continue;
      const offset = Math.max(from, this.offsets[row]);
      const length = Math.min(to, this.ends[row]) - offset;
      const last = extents.at(-1);
      if (last && last.offset + last.length === offset) last.length += length;
      else extents.push({ offset, length });
    }
    return extents;
  }

  /** What shows when one layer's index, `upper`, is laid over these as layer number `layer`. */
  overlaidWith(upper: Mappings, layer: number): Mappings {
    const merged = new Mappings(this.count + 2 * upper.count);
    let row = 0;
    const showThrough = (from: number, to: number) => {
      for (; from < to && row < this.count && this.offsets[row] < to; row++) {
        const offset = Math.max(from, this.offsets[row]);
        const end = Math.min(to, this.ends[row]);
        if (offset < end) merged.push(offset, end, this.positionAt(row, offset), this.layers[row]);
        if (this.ends[row] > to) break;
      }
    };
    for (let top = 0; top < upper.count; top++) {
      showThrough(top === 0 ? 0 : upper.ends[top - 1], upper.offsets[top]);
      merged.push(upper.offsets[top], upper.ends[top], upper.positions[top], layer);
    }
    showThrough(upper.end, Infinity);
    return merged;
  }

  #grow(): void {
    const larger = new Mappings(Math.max(64, 2 * this.count));
    for (const column of ["offsets", "ends", "positions", "layers"] as const) larger[column].set(this[column]);
    Object.assign(this, larger, { count: this.count });
  }
}
