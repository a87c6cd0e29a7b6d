import type { Logger } from "pino";
import type { LayerId } from "../layers/layer-id.ts";
import type { Extent } from "../layers/layer-sink.ts";
import { MappedImage } from "../storage/client/mapped-image.ts";
import type { Storage } from "../storage/client/storage.ts";
import { untraced } from "../sys/trace.ts";
import type { Manifest, SavedMemory } from "./manifest.ts";

const MAX_BRIDGED_BYTES = 256 * 1024;

interface Entry {
  sizeBytes: number;
  resources: AsyncDisposableStack;
}

/** Holds the memory images of templates in RAM, within a budget. The least recently used leaves first. */
export class SnapshotCache {
  readonly counts = { hits: 0, misses: 0 };
  /** By device state, which no two snapshots share. Coldest first. */
  readonly #entries = new Map<LayerId, Entry>();
  #changes: Promise<void> = Promise.resolve();

  constructor(private readonly storage: Storage, private readonly budgetBytes: number, private readonly log: Logger) {}

  get sizeBytes(): number {
    return [...this.#entries.values()].reduce((sum, entry) => sum + entry.sizeBytes, 0);
  }

  /** Marks the snapshot as just used. Resolves, and never fails, once it is in memory or known not to fit. */
  use({ memory, shape }: Manifest): Promise<void> {
    if (!memory) return Promise.resolve();
    const entry = this.#entries.get(memory.deviceState);
    this.counts[entry ? "hits" : "misses"]++;
    if (!entry) return this.#change(() => this.#load(memory, shape.memoryMiB * 2 ** 20));
    this.#entries.delete(memory.deviceState);
    this.#entries.set(memory.deviceState, entry);
    return Promise.resolve();
  }

  /** Lets go of the snapshots that no longer exist. */
  retain(inUse: ReadonlySet<LayerId>): Promise<void> {
    return this.#change(async () => {
      for (const key of [...this.#entries.keys()]) if (!inUse.has(key)) await this.#evict(key);
    });
  }

  #change(work: () => Promise<void>): Promise<void> {
    const failed = (err: unknown): void => this.log.warn({ err }, "Cannot update the snapshot cache");
    return this.#changes = untraced(() => this.#changes.then(work).catch(failed));
  }

  async #evict(key: LayerId): Promise<void> {
    const entry = this.#entries.get(key);
    this.#entries.delete(key);
    await entry?.resources.disposeAsync();
  }

  async #load(memory: SavedMemory, imageBytes: number): Promise<void> {
    if (this.#entries.has(memory.deviceState)) return;
    const extents = bridged(await this.storage.dataExtents(memory.layers));
    const sizeBytes = extents.reduce((sum, extent) => sum + extent.length, 0);
    if (sizeBytes > this.budgetBytes) return;
    while (this.sizeBytes + sizeBytes > this.budgetBytes) await this.#evict(this.#entries.keys().next().value!);

    await using resources = new AsyncDisposableStack();
    const owner = `cache${memory.deviceState}`;
    resources.defer(() => this.storage.release(owner));
    await this.storage.openImage(owner, memory.tools.layers, memory.tools.sizeBytes);
    const path = await this.storage.openImage(owner, memory.layers, imageBytes);
    const image = resources.use(await MappedImage.open(path, imageBytes));
    if (!image) throw new Error("Cannot open a memory image");
    for (const extent of extents) await image.lock(extent);
    this.#entries.set(memory.deviceState, { sizeBytes, resources: resources.move() });
  }
}

/** Each locked range is a mapping of its own, of which a process may have only so many: join the near ones. */
function bridged(extents: readonly Extent[]): Extent[] {
  const joined: Extent[] = [];
  for (const { offset, length } of extents) {
    const last = joined.at(-1);
    if (last && offset - (last.offset + last.length) <= MAX_BRIDGED_BYTES) last.length = offset + length - last.offset;
    else joined.push({ offset, length });
  }
  return joined;
}
