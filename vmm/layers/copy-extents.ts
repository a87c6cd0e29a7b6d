import type { Extent, LayerSink } from "./layer-sink.ts";
import { pageAlignedBytes } from "./positional-file.ts";

/** Its pages are under the kernel's limit of 1,024 iovecs. */
const BATCH_BYTES = 2 * 2 ** 20;

/** Kept from the last copy, since faulting in a new buffer costs more than filling it. */
let idleBuffers: Uint8Array<ArrayBuffer>[] | undefined;

/** Gives the sink the extents in batches. `read` puts a batch's bytes back to back, while the one before is written. */
export async function copyExtents(
  extents: Iterable<Extent>,
  read: (batch: readonly Extent[], target: Uint8Array<ArrayBuffer>) => void,
  sink: LayerSink,
): Promise<void> {
  const buffers = idleBuffers ?? [pageAlignedBytes(BATCH_BYTES), pageAlignedBytes(BATCH_BYTES)];
  idleBuffers = undefined;
  let appended: Promise<void> | undefined;
  for (const batch of batchesOf(extents)) {
    const data = buffers.reverse()[0].subarray(0, batch.reduce((sum, { length }) => sum + length, 0));
    try {
      read(batch, data);
    } finally {
      await appended;
    }
    appended = sink.append(batch, data);
  }
  await appended;
  idleBuffers = buffers;
}

function* batchesOf(extents: Iterable<Extent>): Generator<Extent[]> {
  let batch: Extent[] = [];
  let roomBytes = BATCH_BYTES;
  for (let { offset, length } of extents) {
    while (length > 0) {
      const taken = Math.min(length, roomBytes);
      batch.push({ offset, length: taken });
      offset += taken;
      length -= taken;
      roomBytes -= taken;
      if (roomBytes > 0) continue;
      yield batch;
      batch = [];
      roomBytes = BATCH_BYTES;
    }
  }
  if (batch.length > 0) yield batch;
}
