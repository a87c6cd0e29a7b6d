// In the bucket, each file of the layers directory is a ZFile of that file's exact bytes, under `layers/<id>`.
import { type LayerId, layerPath } from "../layers/layer-id.ts";
import { VmmError } from "../sys/errors.ts";
import { withRetries } from "../sys/retry.ts";
import type { RemoteObject } from "./cached-source.ts";
import type { ObjectStore } from "./object-store.ts";
import { openZFile } from "./zfile/reader.ts";
import { compressFile } from "./zfile/writer.ts";

export const LAYERS_PREFIX = "layers/";

/** Device state is read whole, and is far smaller than this. */
const MAX_WHOLE_BYTES = 64 * 1024 * 1024;

/** Returns the object's size. */
export async function uploadLayer(
  store: ObjectStore,
  layersDir: string,
  id: LayerId,
  signal?: AbortSignal,
): Promise<number> {
  const path = layerPath(layersDir, id);
  // What does not compress grows a little.
  const maxBytes = 1.1 * (await Deno.stat(path)).size;
  return await store.put(LAYERS_PREFIX + id, compressFile(path), signal, maxBytes);
}

export async function findStoredLayer(store: ObjectStore, id: LayerId): Promise<RemoteObject> {
  const object = await store.find(LAYERS_PREFIX + id);
  if (!object) throw new VmmError("not_found", `Layer ${id} is neither on this node nor in the object store`);
  return object;
}

/** The whole of a small file, in one request and past the cache. */
export async function readStoredFile(store: ObjectStore, id: LayerId): Promise<Uint8Array> {
  const object = await findStoredLayer(store, id);
  const allocate = (sizeBytes: number) => {
    if (sizeBytes <= MAX_WHOLE_BYTES) return new Uint8Array(sizeBytes);
    throw new VmmError("invalid", `${object.name} is over the limit of ${MAX_WHOLE_BYTES} bytes`);
  };
  const stored = allocate(object.sizeBytes);
  const limits = { totalMs: 15_000, attemptMs: 10_000 };
  stored.set(await withRetries(`read ${object.name}`, limits, (it) => object.fetchRange(0, stored.length, it)));
  const read = (target: Uint8Array, offset: number) => target.set(stored.subarray(offset, offset + target.length));
  const file = await openZFile({ sizeBytes: stored.length, read, close() {} }, object.name);
  const plain = allocate(file.sizeBytes);
  await file.read(plain, 0);
  return plain;
}
