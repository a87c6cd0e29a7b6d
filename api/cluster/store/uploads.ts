import type { ObjectStore } from "../../../vmm/index.ts";
import { VmmError } from "../../../vmm/sys/errors.ts";
import { withRetries } from "../../../vmm/sys/retry.ts";
import type { UploadStore } from "../../builds/uploads.ts";

const PREFIX = "uploads/";
const READ_BYTES = 8 * 1024 * 1024;
const DAY_MS = 24 * 3600_000;

/** The files of COPY steps, in the bucket: the node that takes an upload may not be the one that runs the build. */
export function uploadsInStore(store: ObjectStore): UploadStore {
  // An object cannot be touched, so an empty one beside it says when it was last wanted.
  const markUsed = (key: string): Promise<number> => store.put(`${PREFIX}${key}.used`, []);
  let listedAtMs = 0;
  return {
    async has(key): Promise<boolean> {
      if (!await store.find(PREFIX + key)) return false;
      await markUsed(key);
      return true;
    },

    write: async (key, content) => void await store.put(PREFIX + key, content),

    async *read(key): AsyncGenerator<Uint8Array> {
      const object = await store.find(PREFIX + key);
      if (!object) throw new VmmError("not_found", "The uploaded files are no longer in the object store");
      for (let offset = 0; offset < object.sizeBytes; offset += READ_BYTES) {
        const length = Math.min(READ_BYTES, object.sizeBytes - offset);
        const patience = { totalMs: 120_000, attemptMs: 60_000 };
        yield await withRetries(`read ${object.name}`, patience, (signal) => object.fetchRange(offset, length, signal));
      }
    },

    async expire(unusedSince): Promise<void> {
      // Every node asks every minute, and listing costs money.
      if (Date.now() - listedAtMs < DAY_MS / 4) return;
      listedAtMs = Date.now();
      const limitMs = Math.min(unusedSince.getTime(), Date.now() - DAY_MS);
      const objects = await Array.fromAsync(store.list(PREFIX));
      for (const group of Map.groupBy(objects, ({ key }) => key.replace(/\.used$/, "")).values()) {
        if (group.some(({ modifiedAt }) => modifiedAt.getTime() >= limitMs)) continue;
        for (const { key } of group) await store.delete(key);
      }
    },
  };
}
