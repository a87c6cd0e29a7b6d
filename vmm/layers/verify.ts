import { setTimeout as sleep } from "node:timers/promises";
import { ZEROED } from "./mappings.ts";
import type { SealedLayer } from "./sealed-layer.ts";

/** Whatever else the thread serves gets a turn after this much. */
const BATCH_BYTES = 2 ** 20;

/** Reads a layer's index and all the data that it names, and so throws if any of it is damaged. */
export async function verifyLayer(layer: SealedLayer): Promise<void> {
  const { mappings } = await layer.readIndex();
  const buffer = new Uint8Array(BATCH_BYTES);
  for (let row = 0, sinceTurn = 0; row < mappings.count; row++) {
    if (mappings.positions[row] === ZEROED) continue;
    for (let offset = mappings.offsets[row]; offset < mappings.ends[row]; offset += BATCH_BYTES) {
      const part = buffer.subarray(0, mappings.ends[row] - offset);
      await layer.read(part, mappings.positionAt(row, offset));
      if ((sinceTurn += part.length) < BATCH_BYTES) continue;
      sinceTurn = 0;
      // After `setImmediate`, Deno would leave its sockets unread.
      await sleep(1);
    }
  }
}
