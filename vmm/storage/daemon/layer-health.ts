import type { ByteSource } from "../../layers/byte-source.ts";
import type { SpaceReserve } from "../../layers/disk-space.ts";
import { FallbackLayer } from "../../layers/fallback-layer.ts";
import { type LayerId, layerPath, type Stack } from "../../layers/layer-id.ts";
import { PositionalFile } from "../../layers/positional-file.ts";
import { asDamage, isDamage, openSealedLayer, type SealedLayer } from "../../layers/sealed-layer.ts";
import { verifyLayer } from "../../layers/verify.ts";
import type { LayerSources } from "../../remote/layer-sources.ts";
import { messageOf } from "../../sys/errors.ts";
import { exists } from "../../sys/files-sync.ts";
import { writeDurably } from "../../sys/files.ts";
import type { LayerCheck } from "../protocol.ts";

const MAX_REMEMBERED = 1024;
const COPY_BYTES = 256 * 1024;

export interface LayerHealthParts {
  layersDir: string;
  sources: LayerSources;
  hasStore: boolean;
  reserve: SpaceReserve;
  warn(message: string): void;
}

/** Opens layers, replaces a damaged file by the object store's copy, and remembers the damage that it could not mend. */
export class LayerHealth {
  readonly #damage = new Map<LayerId, string>();
  readonly #mending = new Map<LayerId, Promise<void>>();

  constructor(private readonly parts: LayerHealthParts) {}

  async open(id: LayerId): Promise<SealedLayer> {
    const fallBack = (error: unknown): Promise<SealedLayer> => this.#fallBack(id, error);
    const layer = await this.#openFrom(this.parts.sources.open(id), id).catch(fallBack);
    this.#damage.delete(id);
    return new FallbackLayer(layer, fallBack);
  }

  /** What a read has met in one of these layers, if anything. */
  damageIn(layers: Stack): string | undefined {
    return layers.map((id) => this.#damage.get(id)).find(Boolean);
  }

  /** Reads all of a layer from where it is kept, whether or not it is open, and mends it if need be. */
  async check(id: LayerId): Promise<LayerCheck> {
    if (exists(this.#path(id))) {
      using file = new PositionalFile(this.#path(id));
      await file.dropCache();
    }
    try {
      return { state: await this.#verify(this.parts.sources.open(id), id) ? "sound" : "no_checksums" };
    } catch (error) {
      const detail = messageOf(error);
      if (!isDamage(error)) return { state: "unreadable", detail };
      if (!this.#canMend(id)) return { state: "damaged", detail };
      return await this.#mend(id).then(
        () => ({ state: "mended", detail }),
        (failure) => ({ state: "damaged", detail: `${detail}. It cannot be mended: ${messageOf(failure)}` }),
      );
    }
  }

  /** The object store's copy in place of a file that has failed with `error`. Without one, it throws that. */
  async #fallBack(id: LayerId, error: unknown): Promise<SealedLayer> {
    if (!isDamage(error)) throw error;
    this.#damage.set(id, error.message);
    if (this.#damage.size > MAX_REMEMBERED) this.#damage.delete(this.#damage.keys().next().value!);
    if (!this.#canMend(id)) throw error;
    const stored = await this.#openFrom(this.parts.sources.openStored(id), id).catch(() => Promise.reject(error));
    this.#mend(id).then(
      () => this.parts.warn(`${error.message}. It was mended from the object store`),
      (failure) => this.parts.warn(`${error.message}. It cannot be mended: ${messageOf(failure)}`),
    );
    return stored;
  }

  #canMend(id: LayerId): boolean {
    return this.parts.hasStore && exists(this.#path(id));
  }

  #mend(id: LayerId): Promise<void> {
    if (!this.#mending.has(id)) this.#mending.set(id, this.#download(id).finally(() => this.#mending.delete(id)));
    return this.#mending.get(id)!;
  }

  async #download(id: LayerId): Promise<void> {
    const { sources, reserve } = this.parts;
    // A file that was uploaded when it was damaged already is no better than ours.
    await this.#verify(sources.openStored(id), id);
    const stored = await sources.openStored(id);
    try {
      reserve.assertRoomFor(stored.sizeBytes);
      await writeDurably(this.#path(id), chunksOf(stored));
      this.#damage.delete(id);
    } finally {
      stored.close();
    }
  }

  /** Returns whether the data had checksums. */
  async #verify(source: Promise<ByteSource>, id: LayerId): Promise<boolean> {
    const layer = await this.#openFrom(source, id);
    await verifyLayer(layer).finally(() => layer.close());
    return layer.hasChecksums;
  }

  #openFrom(source: Promise<ByteSource>, id: LayerId): Promise<SealedLayer> {
    return source.then((source) => openSealedLayer(source, id), (error) => Promise.reject(asDamage(error, id)));
  }

  #path(id: LayerId): string {
    return layerPath(this.parts.layersDir, id);
  }
}

async function* chunksOf(source: ByteSource): AsyncGenerator<Uint8Array> {
  for (let at = 0; at < source.sizeBytes; at += COPY_BYTES) {
    const chunk = new Uint8Array(Math.min(COPY_BYTES, source.sizeBytes - at));
    await source.read(chunk, at);
    yield chunk;
  }
}
