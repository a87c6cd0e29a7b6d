import { type LayerExtent, LayerWriter, type LayerWriterOptions } from "./layer-writer.ts";
import { ZEROED } from "./mappings.ts";
import type { StackReader } from "./stack-reader.ts";

/** Small, since whatever else the thread serves waits while a batch is read from the page cache. */
const BATCH_BYTES = 512 * 1024;
const MAX_ROWS_PER_BATCH = 1024;

/** Writes one layer that reads the same as a whole stack, and masks what that masks. The caller syncs it. */
export async function mergeLayers(stack: StackReader, path: string, options: LayerWriterOptions = {}): Promise<void> {
  const { mappings, sizeBytes } = stack.index;
  await using writer = await LayerWriter.create(path, Math.max(sizeBytes, mappings.end), options);
  const buffer = new Uint8Array(BATCH_BYTES);
  let batch: LayerExtent[] = [];
  let filled = 0;

  const flush = async () => {
    let at = 0;
    const reads = batch.filter(({ isZero }) => !isZero).map(async ({ offset, length }) => {
      await stack.read(buffer.subarray(at, at += length), offset);
    });
    await Promise.all(reads);
    await writer.append(batch, buffer.subarray(0, filled));
    batch = [];
    filled = 0;
  };

  for (let row = 0; row < mappings.count; row++) {
    const isZero = mappings.positions[row] === ZEROED;
    for (let offset = mappings.offsets[row]; offset < mappings.ends[row];) {
      const length = Math.min(mappings.ends[row] - offset, isZero ? Infinity : BATCH_BYTES - filled);
      batch.push({ offset, length, isZero });
      offset += length;
      if (!isZero) filled += length;
      if (filled === BATCH_BYTES || batch.length === MAX_ROWS_PER_BATCH) await flush();
    }
  }
  await flush();
  await writer.finish();
}
