import type { ObjectStore, StoreOptions } from "./object-store.ts";

/** The S3 client is large, so only a process that has a bucket loads it. */
export async function openObjectStore(options: StoreOptions): Promise<ObjectStore> {
  const { ObjectStore } = await import("./object-store.ts");
  return new ObjectStore(options);
}
