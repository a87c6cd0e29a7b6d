import { LayerWriter } from "./layer-writer.ts";
import { PositionalFile } from "./positional-file.ts";

const CHUNK_BYTES = 2 ** 20;

/** Writes a sparse raw image as the lowest layer of a stack, leaving out holes and zeros. The caller syncs it. */
export async function layerFromRawImage(rawPath: string, layerPath: string): Promise<void> {
  using raw = new PositionalFile(rawPath);
  await using writer = await LayerWriter.create(layerPath, raw.measureBytes(), { isLowest: true });
  const buffer = new Uint8Array(CHUNK_BYTES);
  for (const extent of raw.dataExtents()) {
    const end = extent.offset + extent.length;
    for (let offset = extent.offset; offset < end; offset += CHUNK_BYTES) {
      const chunk = buffer.subarray(0, Math.min(CHUNK_BYTES, end - offset));
      await raw.read(chunk, offset);
      await writer.append([{ offset, length: chunk.length }], chunk);
    }
  }
  await writer.finish();
}
