import type { ByteSource } from "./byte-source.ts";
import type { LayerIndex } from "./lsmt.ts";
import { Mappings, ZEROED } from "./mappings.ts";
import { allFinished, type Pending, together } from "./pending.ts";
import { openSealedLayer, type SealedLayer } from "./sealed-layer.ts";

/** Reads sealed layers as one image. What no layer holds reads as zeros, whatever the layers' own sizes. */
export class StackReader {
  /** `index` is that of the whole stack, and `layers` come lowest first. The caller closes them. */
  constructor(readonly index: LayerIndex, private readonly layers: readonly SealedLayer[]) {}

  static async open(sources: readonly ByteSource[]): Promise<StackReader> {
    const layers = await Promise.all(sources.map((source, at) => openSealedLayer(source, `number ${at + 1}`)));
    const indexes = await Promise.all(layers.map((layer) => layer.readIndex()));
    return new StackReader(indexes.reduce(stackIndexes, { sizeBytes: 0, mappings: new Mappings() }), layers);
  }

  /** Fails if a layer has been cut short since it was opened. */
  checkLengths(): Pending {
    return together(...this.layers.map((layer) => () => layer.checkLength()));
  }

  /** Fills `target` as a `ByteSource` does. */
  read(target: Uint8Array, offset: number): Pending {
    const { mappings } = this.index;
    const end = offset + target.length;
    let pending: Promise<void>[] | undefined;
    let filled = 0;
    try {
      for (let row = mappings.seek(offset); row < mappings.count && mappings.offsets[row] < end; row++) {
        if (mappings.positions[row] === ZEROED) continue;
        const from = Math.max(mappings.offsets[row] - offset, 0);
        if (filled < from) target.fill(0, filled, from);
        filled = Math.min(mappings.ends[row], end) - offset;
        const part = filled - from === target.length ? target : target.subarray(from, filled);
        const reading = this.layers[mappings.layers[row]].read(part, mappings.positionAt(row, offset + from));
        if (reading) (pending ??= []).push(reading);
      }
    } catch (error) {
      (pending ??= []).push(Promise.reject(error));
    }
    if (filled < target.length) target.fill(0, filled);
    return pending && allFinished(pending);
  }
}

/** The index of a stack after `upper` is added to it as layer number `layer`. */
export function stackIndexes(lower: LayerIndex, upper: LayerIndex, layer: number): LayerIndex {
  return {
    sizeBytes: Math.max(lower.sizeBytes, upper.sizeBytes),
    mappings: layer === 0 ? upper.mappings : lower.mappings.overlaidWith(upper.mappings, layer),
  };
}
