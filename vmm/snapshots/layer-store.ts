import { statfsSync } from "node:fs";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { crc32 } from "node:zlib";
import type { DiskAsset } from "../assets/guest-assets.ts";
import { explainFullDisk } from "../layers/disk-space.ts";
import { isLayerId, type LayerId, layerPath, newLayerId } from "../layers/layer-id.ts";
import { asDamage, isDamage } from "../layers/sealed-layer.ts";
import type { LayerCheck } from "../storage/protocol.ts";
import { messageOf, VmmError } from "../sys/errors.ts";
import { ifExists, namesIn, syncPath, writeDurably } from "../sys/files.ts";
import { settleAll } from "../sys/settle.ts";
import type { DiskImage, SavedMemory } from "./manifest.ts";

export type DeviceStateRef = Pick<SavedMemory, "deviceState" | "deviceStateCrc32">;

/** How many names a collection looks at before it lets requests have the thread. */
const NAMES_PER_TURN = 2000;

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
      await Deno.link(source, target).catch(async () => writeDurably(target, (await Deno.open(source)).readable));
    }
    return { layers, sizeBytes: asset.sizeBytes };
  }

  async writeDeviceState(id: LayerId, state: Uint8Array): Promise<DeviceStateRef> {
    await Deno.writeFile(this.path(id), state, { mode: 0o600 }).catch((cause) => {
      throw explainFullDisk(cause);
    });
    return { deviceState: id, deviceStateCrc32: crc32(state) };
  }

  /** A file that is absent or damaged is fetched from the object store. */
  async readDeviceState(saved: DeviceStateRef): Promise<Uint8Array> {
    const id = saved.deviceState;
    const local = await ifExists(Deno.readFile(this.path(id)));
    const fault = faultOf(local, saved);
    if (!fault) return local!;
    const stored = await this.download?.(id).catch((error) => {
      if (!isDamage(asDamage(error, id))) throw error;
      return undefined;
    });
    if (faultOf(stored, saved)) throw new VmmError("damaged", fault);
    // The copy only saves the next start a download.
    await writeDurably(this.path(id), stored!).catch(() => {});
    return stored!;
  }

  async checkDeviceState(saved: DeviceStateRef): Promise<LayerCheck> {
    try {
      const local = await ifExists(Deno.readFile(this.path(saved.deviceState)));
      await this.readDeviceState(saved);
      const detail = local && faultOf(local, saved);
      if (detail) return { state: "mended", detail };
      return { state: saved.deviceStateCrc32 === undefined ? "no_checksums" : "sound" };
    } catch (error) {
      return { state: isDamage(error) ? "damaged" : "unreadable", detail: messageOf(error) };
    }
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
      const listed = await inUse();
      const used = listed instanceof Set ? listed : new Set(listed);
      const collected = { layersRemoved: 0, bytesFreed: 0 };
      for (const [at, name] of names.entries()) {
        // During a chain of `setImmediate`, Deno leaves sockets unread for over 100 ms.
        if (at % NAMES_PER_TURN === 0) await sleep(1);
        // A working set, or a half-written file, is named after its layer.
        const id = name.split(".")[0];
        if (!isLayerId(id) || spared.has(id) || used.has(id)) continue;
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
    if (!file && !this.download) throw new VmmError("damaged", `Layer ${id} is missing from the layers directory`);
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

function faultOf(state: Uint8Array | undefined, { deviceState, deviceStateCrc32 }: DeviceStateRef): string | undefined {
  if (!state?.length) return `The device state ${deviceState} is missing from the layers directory`;
  if (deviceStateCrc32 === undefined || crc32(state) === deviceStateCrc32) return;
  return `The device state ${deviceState} is damaged: it fails its checksum`;
}
