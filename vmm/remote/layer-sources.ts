import { VmmError } from "../errors.ts";
import type { ByteSource } from "../layers/byte-source.ts";
import { type LayerId, layerPath } from "../layers/layer-id.ts";
import { SystemError } from "../sys/libc.ts";
import { FileSource } from "./file-source.ts";

export interface StoreOptions {
  /** Absent for Amazon S3 itself. */
  endpoint?: string;
  region: string;
  bucket: string;
  /** Put before every key. Empty, or ending in a slash. */
  prefix: string;
  accessKeyId: string;
  secretAccessKey: string;
}

/** Plain data, so that it can be handed to the storage daemon. It may hold a secret: keep it off command lines. */
export interface SourceOptions {
  /** Holds the fetched blocks of remote layers. One process at a time may use it. */
  cacheDir: string;
  cacheBytes: number;
  store?: StoreOptions;
}

/** Finds the bytes of a layer, wherever and in whatever wrapping they are kept. */
export interface LayerSources {
  /** The plain LSMT bytes. The caller closes the source. */
  open(id: LayerId): Promise<ByteSource>;
  close(): void;
}

export function openLayerSources(layersDir: string, _options: SourceOptions): LayerSources {
  return {
    open(id) {
      try {
        return Promise.resolve(new FileSource(layerPath(layersDir, id)));
      } catch (error) {
        const absent = error instanceof SystemError && error.code === "ENOENT";
        return Promise.reject(absent ? new VmmError("not_found", `Layer ${id} does not exist`) : error);
      }
    },
    close() {},
  };
}
