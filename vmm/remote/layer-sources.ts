import type { ByteSource } from "../layers/byte-source.ts";
import { openFileSource } from "../layers/file-source.ts";
import { type LayerId, layerPath } from "../layers/layer-id.ts";
import { VmmError } from "../sys/errors.ts";
import { SystemError } from "../sys/libc.ts";
import { CachedSource, type RemoteObject } from "./cached-source.ts";
import { ChunkCache } from "./chunk-cache.ts";
import { CorruptLayerError } from "./corrupt-layer.ts";
import type { ObjectStore, StoreOptions } from "./object-store.ts";
import type { BlobLocator } from "./registry/blob-locator.ts";
import { type CacheShare, SharedChunkCache } from "./shared-chunk-cache.ts";
import type { StoredBytes } from "./stored-bytes.ts";
import { findStoredLayer } from "./stored-layers.ts";
import { isStub, readStub } from "./stub.ts";
import { headOf, unwrapBlob } from "./unwrap.ts";
import { openZFile } from "./zfile/reader.ts";

export type { StoreOptions };

/** Plain data, so that it can be handed to the storage daemon. It may hold a secret: keep it off command lines. */
export interface SourceOptions {
  /** Holds the fetched blocks of remote layers. */
  cacheDir: string;
  cacheBytes: number;
  /** Needed if several processes use the cache at once. */
  cacheShare?: CacheShare;
  store?: StoreOptions;
  /** The operator's credentials for registries. */
  authFile?: string;
  /** How long a read waits out an outage before it fails. By default that depends on what is read. */
  retryMs?: number;
}

/** Finds the bytes of a layer, wherever and in whatever wrapping they are kept. */
export interface LayerSources {
  /** The plain LSMT bytes. The caller closes the source. */
  open(id: LayerId): Promise<ByteSource>;
  /** The object store's copy of a file of the layers directory, exactly as it was uploaded. */
  openStored(id: LayerId): Promise<ByteSource>;
  close(): void;
}

/** Whoever starts a sandbox during an outage should soon be told. */
const OPEN_RETRY_MS = 10_000;
/** A registry only holds disks, and a guest outlives a failed disk read. */
const REGISTRY_RETRY_MS = 60_000;
/** The store holds memory too, and a page that cannot be read ends its guest. Stalling it is the lesser harm. */
const STORE_RETRY_MS = 3_600_000;

/** A layer is a file in `layersDir`, else an object in the store. Either may be a stub for a blob in a registry. */
export function openLayerSources(layersDir: string, options: SourceOptions): LayerSources {
  // Neither costs anything until a remote layer is opened.
  let cache: ChunkCache | undefined;
  let store: Promise<ObjectStore> | undefined;

  async function open(id: LayerId): Promise<ByteSource> {
    const name = `Layer ${id}`;
    const file = openLocal(id) ?? await openStored(id, name);
    let blob: BlobLocator;
    try {
      if (!isStub(await headOf(file))) return await unwrapBlob(file, name);
      blob = await readStub(file, name);
    } catch (error) {
      file.close();
      throw error;
    }
    file.close();
    // What a registry sends is never taken for a stub: it must not choose where we connect to.
    const unwrap = (source: StoredBytes) => unwrapBlob(source, `Layer ${blob.digest}`);
    const object = await registryObject({ ...blob, authFile: options.authFile });
    return await openRemote(object, `${id}-blob`, REGISTRY_RETRY_MS, unwrap);
  }

  function openLocal(id: LayerId): ByteSource | undefined {
    try {
      return openFileSource(layerPath(layersDir, id));
    } catch (error) {
      if (!(error instanceof SystemError && error.code === "ENOENT")) throw error;
    }
  }

  async function openStored(id: LayerId, name: string): Promise<StoredBytes> {
    const storeOptions = options.store;
    if (!storeOptions) throw new VmmError("not_found", `${name} is missing from the layers directory`);
    store ??= import("./object-store.ts").then(({ ObjectStore }) => new ObjectStore(storeOptions));
    const object = await findStoredLayer(await store, id);
    return await openRemote(object, id, STORE_RETRY_MS, (source) => openZFile(source, name));
  }

  async function openRemote(
    object: RemoteObject,
    cacheKey: string,
    readRetryMs: number,
    unwrap: (source: StoredBytes) => Promise<StoredBytes>,
  ): Promise<StoredBytes> {
    const { cacheDir, cacheBytes, cacheShare } = options;
    cache ??= cacheShare && cacheShare.count > 1
      ? new SharedChunkCache(cacheDir, cacheBytes, cacheShare)
      : new ChunkCache(cacheDir, cacheBytes);
    await cache.load();
    const source = new CachedSource(object, cache, cacheKey, options.retryMs ?? OPEN_RETRY_MS);
    try {
      const plain = await unwrap(source);
      source.retryMs = options.retryMs ?? readRetryMs;
      source.retriesRefusals = true;
      return plain;
    } catch (error) {
      if (error instanceof CorruptLayerError) source.forget(0, source.sizeBytes);
      source.close();
      throw error;
    }
  }

  return {
    open,
    openStored: (id) => openStored(id, `Layer ${id}`),
    close: () => void store?.then((it) => it.close(), () => {}),
  };
}

async function registryObject(blob: BlobLocator): Promise<RemoteObject> {
  const { BlobRangeReader } = await import("./registry/blob-locator.ts");
  const reader = new BlobRangeReader(blob);
  return {
    name: `layer ${blob.digest} from ${blob.origin}`,
    sizeBytes: blob.sizeBytes,
    fetchRange: (offset, length, signal) => reader.read(offset, length, signal),
    close: () => reader.close(),
  };
}
