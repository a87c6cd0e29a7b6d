import type { Extent } from "../../layers/layer-sink.ts";

/** Writes are remembered by regions of this size, so a disk of 1 TiB takes a million entries at most. */
const REGION_BYTES = 2 ** 20;
/** Other guests are served between pieces of this size. */
const PIECE_BYTES = 256 * REGION_BYTES;

/**
 * One discard of the blocks that a running guest reports as free. The report is out of date when it arrives, since the
 * guest may have filled some of them. So a trim begins before the guest is asked, and spares all that is written since.
 */
export class Trim {
  readonly #writtenRegions = new Set<number>();

  constructor(readonly id: string) {}

  noteWrite(offset: number, length: number): void {
    for (let region = regionOf(offset); region * REGION_BYTES < offset + length; region++) {
      this.#writtenRegions.add(region);
    }
  }

  /** Each piece holds true only until the next write, so discard it before waiting for anything. */
  *unwrittenPiecesOf({ offset, length }: Extent): Generator<Extent> {
    const end = offset + length;
    const endOfRegion = (at: number): number => Math.min(end, (regionOf(at) + 1) * REGION_BYTES);
    for (let start = offset; start < end;) {
      let at = start;
      while (at < end && at - start < PIECE_BYTES && !this.#writtenRegions.has(regionOf(at))) at = endOfRegion(at);
      if (at > start) yield { offset: start, length: at - start };
      start = at > start ? at : endOfRegion(start);
    }
  }
}

function regionOf(offset: number): number {
  return Math.floor(offset / REGION_BYTES);
}
