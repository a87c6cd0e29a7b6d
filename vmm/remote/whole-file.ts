import { dirname } from "node:path";

/** Writes a file that only its owner can read. Even after a power cut it is there whole or not at all. */
export async function writeWholeFile(
  path: string,
  chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
): Promise<void> {
  const partial = `${path}.${crypto.randomUUID()}.partial`;
  try {
    using file = await Deno.open(partial, { write: true, createNew: true, mode: 0o600 });
    for await (const chunk of chunks) {
      for (let written = 0; written < chunk.length;) written += await file.write(chunk.subarray(written));
    }
    await file.sync();
    await Deno.rename(partial, path);
  } catch (error) {
    await Deno.remove(partial).catch(() => {});
    throw error;
  }
  using directory = await Deno.open(dirname(path));
  await directory.sync();
}
