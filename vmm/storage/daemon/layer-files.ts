import type { SpaceReserve } from "../../layers/disk-space.ts";
import { type LayerId, layerPath } from "../../layers/layer-id.ts";
import { mergeLayers } from "../../layers/merge.ts";
import type { SharedStack } from "../../layers/shared-stacks.ts";
import { WritableLayer } from "../../layers/writable-layer.ts";
import { VmmError } from "../../sys/errors.ts";
import { exists, remove } from "../../sys/files-sync.ts";
import { syncPath } from "../../sys/files.ts";
import { parseWritableName, writableName } from "../layout.ts";

export interface LayerDirs {
  /** The daemon's. */
  number: number;
  layersDir: string;
  /** On the same filesystem as `layersDir`, since a layer is published by renaming it. */
  writableDir: string;
  tablesDir: string;
  spillsDir: string;
}

/** The files of the layers that are still being written, and their way into the layers directory. */
export class LayerFiles {
  readonly #merges = new Map<LayerId, Promise<void>>();

  constructor(private readonly dirs: LayerDirs, private readonly reserve: SpaceReserve) {}

  hasWritable(name: string): boolean {
    return exists(this.#dataPath(name));
  }

  /** Creates or recovers it. */
  openWritable(name: string, { keepsReserve }: { keepsReserve: boolean }): WritableLayer {
    const reserve = keepsReserve ? this.reserve : undefined;
    return new WritableLayer(this.#dataPath(name), `${this.dirs.tablesDir}/${name}`, reserve);
  }

  /** Where the writes wait that a disk has no room for. */
  spillDirOf(diskName: string): string {
    return `${this.dirs.spillsDir}/${diskName}`;
  }

  /** Quick while the layer is open: its blocks are freed by the last close. */
  deleteWritable(name: string): void {
    remove(this.#dataPath(name));
    remove(`${this.dirs.tablesDir}/${name}`);
  }

  assertUnused(id: LayerId): void {
    if (this.#isPublished(id)) throw new VmmError("invalid", `Layer ${id} exists already`);
  }

  publish(name: string, id: LayerId): void {
    Deno.renameSync(this.#dataPath(name), layerPath(this.dirs.layersDir, id));
  }

  /** A repeated call joins the first, or finds its result. */
  async merge(run: SharedStack, id: LayerId): Promise<void> {
    if (!this.#merges.has(id) && !this.#isPublished(id)) {
      this.#merges.set(id, this.#merge(run, id).finally(() => this.#merges.delete(id)));
    }
    await this.#merges.get(id);
    await syncPath(this.dirs.layersDir);
  }

  /** Deletes what a killed daemon left half made or half deleted. */
  sweep(namesInUse: ReadonlySet<string>): void {
    for (const entry of [...Deno.readDirSync(this.dirs.writableDir)]) {
      const { daemonNumber, name } = parseWritableName(entry.name);
      if (daemonNumber === this.dirs.number && !namesInUse.has(name)) remove(this.#dataPath(name));
    }
    for (const dir of [this.dirs.tablesDir, this.dirs.spillsDir]) {
      for (const { name } of [...Deno.readDirSync(dir)]) if (!namesInUse.has(name)) remove(`${dir}/${name}`);
    }
  }

  async #merge(run: SharedStack, id: LayerId): Promise<void> {
    const path = this.#dataPath(id);
    try {
      await mergeLayers(await run.load(), path, { reserveBytes: this.reserve.reserveBytes });
      await syncPath(path);
      this.publish(id, id);
    } finally {
      remove(path);
    }
  }

  #isPublished(id: LayerId): boolean {
    return exists(layerPath(this.dirs.layersDir, id));
  }

  #dataPath(name: string): string {
    return `${this.dirs.writableDir}/${writableName(this.dirs.number, name)}`;
  }
}
