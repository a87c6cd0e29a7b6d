import { VmmError } from "../sys/errors.ts";
import { IndexCache } from "./index-cache.ts";
import { assertLayerId, type LayerId, type Stack } from "./layer-id.ts";
import { MAX_STACK_LAYERS } from "./lsmt.ts";
import type { Pending } from "./pending.ts";
import type { SealedLayer } from "./sealed-layer.ts";
import { StackReader } from "./stack-reader.ts";

/** Opens each layer, and indexes each stack, once for all their users. */
export class SharedStacks {
  readonly #stacks = new Map<string, SharedStack>();
  readonly #layers = new Map<LayerId, { layer: Promise<SealedLayer>; users: number }>();
  readonly #indexes = new IndexCache();

  constructor(private readonly openLayer: (id: LayerId) => Promise<SealedLayer>) {}

  /** Dispose of the result once. */
  acquire(layers: Stack): SharedStack {
    if (layers.length > MAX_STACK_LAYERS) {
      throw new VmmError("invalid", `A stack may have ${MAX_STACK_LAYERS} layers, not ${layers.length}`);
    }
    layers.forEach(assertLayerId);
    const key = layers.join();
    const known = this.#stacks.get(key);
    if (known) return known.retain();
    const stack = new SharedStack(layers, () => this.#load(layers), (wasLoaded) => {
      this.#stacks.delete(key);
      if (wasLoaded) this.#releaseLayers(layers);
    });
    this.#stacks.set(key, stack);
    return stack;
  }

  async #load(layers: Stack): Promise<StackReader> {
    try {
      const opened = await Promise.all(layers.map((id) => this.#acquireLayer(id)));
      return new StackReader(await this.#indexes.indexOf(layers, opened), opened);
    } catch (error) {
      this.#releaseLayers(layers);
      throw error;
    }
  }

  #acquireLayer(id: LayerId): Promise<SealedLayer> {
    const shared = this.#layers.get(id) ?? { layer: Promise.try(this.openLayer, id), users: 0 };
    this.#layers.set(id, shared);
    shared.users++;
    return shared.layer;
  }

  #releaseLayers(layers: Stack): void {
    for (const id of layers) {
      const shared = this.#layers.get(id)!;
      if (--shared.users > 0) continue;
      this.#layers.delete(id);
      shared.layer.then((layer) => layer.close(), () => {});
    }
  }
}

/** A stack that loads on first use, so that recovery waits for no registry. A failed load is tried again. */
export class SharedStack implements Disposable {
  /** Once loaded. */
  reader: StackReader | undefined;
  #loading: Promise<StackReader> | undefined;
  #users = 1;

  constructor(
    readonly layers: Stack,
    private readonly open: () => Promise<StackReader>,
    private readonly onUnused: (wasLoaded: boolean) => void,
  ) {}

  load(): Promise<StackReader> {
    return this.#loading ??= this.#keptOpenFor(
      this.open().then((reader) => this.reader = reader, (error) => {
        this.#loading = undefined;
        throw error;
      }),
    );
  }

  read(target: Uint8Array, offset: number): Pending {
    const reading = this.reader
      ? this.reader.read(target, offset)
      : this.load().then((reader) => reader.read(target, offset));
    if (reading) return this.#keptOpenFor(reading);
  }

  retain(): this {
    this.#users++;
    return this;
  }

  [Symbol.dispose](): void {
    if (--this.#users === 0) this.onUnused(this.reader !== undefined);
  }

  async #keptOpenFor<T>(work: Promise<T>): Promise<T> {
    using _ = this.retain();
    return await work;
  }
}
