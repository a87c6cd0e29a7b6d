import { statfsSync } from "node:fs";
import { basename } from "node:path";
import type { DiskAsset } from "../assets/guest-assets.ts";
import { explainFullDisk } from "../layers/disk-space.ts";
import { isLayerId, type LayerId, layerPath, newLayerId } from "../layers/layer-id.ts";
import { VmmError } from "../sys/errors.ts";
import { ifExists, namesIn, syncPath, writeDurably } from "../sys/files.ts";
import { settleAll } from "../sys/settle.ts";
import type { DiskImage } from "./manifest.ts";

/** Keeps layers from collection until it is disposed. Dispose it after the commit that refers to them. */
export interface LayerHold extends Disposable {
  add(ids: Iterable<LayerId>): void;
  /** An id for a layer about to be written, already held. */
  fresh(): LayerId;
}

export interface Collected {
  layersRemoved: number;
  bytesFreed: number;
}

/** The layers directory: which of its files are in use, and which are on stable storage. */
export class LayerStore {
  readonly #holds = new Set<Set<LayerId>>();
  /** For each collection under way, all that was held at any moment since it began. */
  readonly #spared = new Set<Set<LayerId>>();
  /** A failure is remembered too: after one the kernel forgets the lost pages, and a second fsync would lie. */
  readonly #syncs = new Map<LayerId, Promise<void>>();

  /** Nothing but the database may use the last `reserveBytes` of the disk. `download` reads the object store. */
  constructor(
    readonly dir: string,
    readonly reserveBytes: number,
    private readonly download?: (id: LayerId) => Promise<Uint8Array>,
  ) {}

  path(id: LayerId): string {
    return layerPath(this.dir, id);
  }

  hold(ids: Iterable<LayerId> = []): LayerHold {
    const held = new Set<LayerId>();
    this.#holds.add(held);
    const add = (more: Iterable<LayerId>): void => {
      for (const id of more) for (const set of [held, ...this.#spared]) set.add(id);
    };
    add(ids);
    return {
      add,
      fresh: (): LayerId => {
        const id = newLayerId();
        add([id]);
        return id;
      },
      [Symbol.dispose]: (): void => void this.#holds.delete(held),
    };
  }

  held(): LayerId[] {
    return [...this.#holds].flatMap((held) => [...held]);
  }

  /** Brings a disk that set-up made into the store, by hard links where it can. */
  async import(asset: DiskAsset, hold: LayerHold): Promise<DiskImage> {
    const layers = asset.layerPaths.map((path) => basename(path));
    hold.add(layers);
    for (const source of asset.layerPaths) {
      const target = this.path(basename(source));
      if (await ifExists(Deno.stat(target))) continue;
      await Deno.link(source, target).catch(async () => {
        await Deno.copyFile(source, `${target}.new`);
        await syncPath(`${target}.new`);
        await Deno.rename(`${target}.new`, target);
      });
    }
    return { layers, sizeBytes: asset.sizeBytes };
  }

  async writeDeviceState(id: LayerId, state: Uint8Array): Promise<void> {
    await Deno.writeFile(this.path(id), state, { mode: 0o600 }).catch((cause) => {
      throw explainFullDisk(cause);
    });
  }

  async readDeviceState(id: LayerId): Promise<Uint8Array> {
    const state = await ifExists(Deno.readFile(this.path(id)));
    if (state) return state;
    if (!this.download) throw new VmmError("not_found", `The snapshot's device state ${id} does not exist`);
    const downloaded = await this.download(id);
    // The copy only saves the next start a download.
    await writeDurably(this.path(id), downloaded).catch(() => {});
    return downloaded;
  }

  /** Puts the layers on stable storage, as must be done before the database refers to them. */
  async sync(ids: readonly LayerId[]): Promise<void> {
    await settleAll([syncPath(this.dir), ...ids.map((id) => this.#syncs.get(id) ?? this.#syncOnce(id))]);
  }

  /** Room left for sandboxes, which is negative once the reserve is touched. */
  freeBytes(): number {
    const { bavail, bsize } = statfsSync(this.dir);
    return bavail * bsize - this.reserveBytes;
  }

  assertRoom(): void {
    if (this.freeBytes() <= 0) {
      throw new VmmError("disk_full", "The host's disk is full, but for the database's reserve");
    }
  }

  /** Removes every layer that is neither held nor among those that `inUse` returns. */
  async collect(inUse: () => Promise<Iterable<LayerId>>): Promise<Collected> {
    const spared = new Set(this.held());
    this.#spared.add(spared);
    try {
      const names = await namesIn(this.dir);
      for (const id of await inUse()) spared.add(id);
      const collected = { layersRemoved: 0, bytesFreed: 0 };
      for (const name of names) {
        // A half-written file is named after the layer that it was to become.
        const id = name.split(".")[0];
        if (!isLayerId(id) || spared.has(id)) continue;
        collected.bytesFreed += await this.#remove(id, name);
        collected.layersRemoved++;
      }
      return collected;
    } finally {
      this.#spared.delete(spared);
    }
  }

  async #syncOnce(id: LayerId): Promise<void> {
    // A layer that is absent was evicted, which only happens once the object store has it.
    using file = await ifExists(Deno.open(this.path(id)));
    if (file && !this.#syncs.has(id)) this.#syncs.set(id, file.sync());
    await this.#syncs.get(id);
  }

  async #remove(id: LayerId, name: string): Promise<number> {
    // The name goes at once, before anyone can take a hold. Freeing the blocks may take a while.
    const trash = `${this.dir}/${id}.trash`;
    try {
      Deno.renameSync(`${this.dir}/${name}`, trash);
    } catch (error) {
      if (error instanceof Deno.errors.NotFound) return 0;
      throw error;
    }
    this.#syncs.delete(id);
    const blocks = (await ifExists(Deno.stat(trash)))?.blocks ?? 0;
    await ifExists(Deno.remove(trash));
    return blocks * 512;
  }
}
