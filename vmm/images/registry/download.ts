import { REGISTRY_RETRIES, type RegistrySession } from "../../remote/registry/session.ts";
import { type Chunks, limited } from "../../sys/bytes.ts";
import { VmmError } from "../../sys/errors.ts";
import { withRetries } from "../../sys/retry.ts";
import type { Descriptor } from "../image.ts";

/** A download that breaks goes on from where it was. Only attempts that bring no new byte count as failed. */
export async function* downloadBlob(session: RegistrySession, blob: Descriptor, signal?: AbortSignal): Chunks {
  for (let offset = 0;;) {
    const { first, rest } = await withRetries(
      `pull layer ${blob.digest}`,
      { ...REGISTRY_RETRIES, signal },
      async () => {
        const rest = chunksFrom(session, blob, offset, signal);
        return { first: await rest.next(), rest };
      },
    );
    try {
      for (let chunk = first; !chunk.done; chunk = await rest.next()) {
        yield chunk.value;
        offset += chunk.value.length;
      }
      return;
    } catch (error) {
      if (!(error instanceof VmmError && error.code === "unavailable")) throw error;
      if (offset === blob.size) return;
    } finally {
      await rest.return();
    }
  }
}

async function* chunksFrom(
  session: RegistrySession,
  { digest, size }: Descriptor,
  offset: number,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array, void> {
  const headers = offset > 0 ? { range: `bytes=${offset}-` } : undefined;
  const { status, body } = await session.request(`blobs/${digest}`, `layer ${digest}`, { headers, signal });
  // A registry need not heed the range. Whatever it sends, the blob's digest has the last word.
  let position = status === 206 ? offset : 0;
  for await (const chunk of limited(body, size - position, `Layer ${digest}`)) {
    if (position + chunk.length > offset) yield chunk.subarray(Math.max(offset - position, 0));
    position += chunk.length;
  }
}
