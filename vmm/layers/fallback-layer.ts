import type { LayerIndex } from "./lsmt.ts";
import type { Pending } from "./pending.ts";
import { isDamage, type SealedLayer } from "./sealed-layer.ts";

/** Repeats on a second copy what fails on the first, so that the guest notices nothing. */
export class FallbackLayer implements SealedLayer {
  #second?: Promise<SealedLayer>;

  constructor(
    private readonly first: SealedLayer,
    private readonly openSecond: (error: unknown) => Promise<SealedLayer>,
  ) {}

  get hasChecksums(): boolean {
    return this.first.hasChecksums;
  }

  readIndex(): Promise<LayerIndex> {
    return this.first.readIndex().catch((error) => this.#retry(error, (layer) => layer.readIndex()));
  }

  read(target: Uint8Array, position: number): Pending {
    return this.#attempt((layer) => layer.read(target, position));
  }

  checkLength(): Pending {
    return this.#attempt((layer) => layer.checkLength());
  }

  close(): void {
    this.first.close();
    this.#second?.then((layer) => layer.close(), () => {});
  }

  #attempt(use: (layer: SealedLayer) => Pending): Pending {
    try {
      const pending = use(this.first);
      if (pending) return pending.catch((error) => this.#retry(error, use));
    } catch (error) {
      return this.#retry(error, use);
    }
  }

  async #retry<T>(error: unknown, use: (layer: SealedLayer) => T): Promise<Awaited<T>> {
    if (!isDamage(error)) throw error;
    this.#second ??= this.openSecond(error).catch((failure) => {
      this.#second = undefined;
      throw failure;
    });
    return await use(await this.#second);
  }
}
