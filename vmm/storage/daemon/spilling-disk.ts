import { setTimeout as delay } from "node:timers/promises";
import { BLOCK_BYTES } from "../../layers/block-table.ts";
import { isFullDisk } from "../../layers/disk-space.ts";
import type { Extent } from "../../layers/layer-sink.ts";
import type { Pending } from "../../layers/pending.ts";
import { exists, finishedFilesIn, remove, replaceFile } from "../../sys/files-sync.ts";
import type { BlockDevice } from "./io/block-device.ts";

const RETRY_MS = 500;

/** A write, or with an empty file a discard. The file is named `<number>-<offset>-<length>`. */
interface Spill extends Extent {
  number: number;
}

/**
 * A disk for writes that the guest believes done already. Those for which the host has no room wait in `dir`, on the
 * run directory's tmpfs, where reads see them and the next daemon finds them. The caller must stop the flow of writes.
 */
export class SpillingDisk implements BlockDevice {
  readonly sizeBytes: number;
  /** The oldest first. While there are any, every change goes behind them. */
  readonly #spills: Spill[] = [];
  #storing?: Promise<void>;

  constructor(private readonly disk: BlockDevice, private readonly dir: string) {
    this.sizeBytes = disk.sizeBytes;
    for (const name of exists(dir) ? finishedFilesIn(dir) : []) {
      const [number, offset, length] = name.split("-").map(Number);
      this.#spills.push({ number, offset, length });
    }
    this.#spills.sort((a, b) => a.number - b.number);
    void this.#storeWhenThereIsRoom();
  }

  get hasSpilled(): boolean {
    return this.#spills.length > 0;
  }

  read(target: Uint8Array, offset: number): Pending {
    if (!this.hasSpilled) return this.disk.read(target, offset);
    const end = offset + target.length;
    // Loaded first, since they may be stored and gone by the time that the disk has answered.
    const overlapping = this.#spills.filter((spill) => spill.offset < end && offset < spill.offset + spill.length)
      .map((spill) => ({ ...spill, data: Deno.readFileSync(this.#pathOf(spill)) }));
    const overlay = (): void => {
      for (const spill of overlapping) {
        const [from, to] = [Math.max(offset, spill.offset), Math.min(end, spill.offset + spill.length)];
        target.fill(0, from - offset, to - offset);
        target.set(spill.data.subarray(from - spill.offset, to - spill.offset), from - offset);
      }
    };
    const reading = this.disk.read(target, offset);
    return reading ? reading.then(overlay) : overlay();
  }

  write(data: Uint8Array, offset: number): Pending {
    // Only a write to part of a block can fail later, when `data` is in use again.
    const kept = offset % BLOCK_BYTES === 0 && data.length % BLOCK_BYTES === 0 ? data : data.slice();
    return this.#change({ offset, length: data.length }, kept);
  }

  discard(offset: number, length: number): Pending {
    return this.#change({ offset, length }, new Uint8Array());
  }

  /** Moves what waits to the disk, or throws. */
  store(): Promise<void> {
    return this.#storing ??= this.#storeAll().finally(() => this.#storing = undefined);
  }

  /** Drops what waits. */
  close(): void {
    this.#spills.length = 0;
    remove(this.dir);
  }

  #change(extent: Extent, data: Uint8Array): Pending {
    if (this.hasSpilled) return this.#spill(extent, data);
    const spillIfFull = (error: unknown): void => {
      if (!isFullDisk(error)) throw error;
      this.#spill(extent, data);
    };
    try {
      const changing = this.#apply(extent, data);
      if (changing) return changing.catch(spillIfFull);
    } catch (error) {
      spillIfFull(error);
    }
  }

  #apply({ offset, length }: Extent, data: Uint8Array): Pending {
    return data.length > 0 ? this.disk.write(data, offset) : this.disk.discard(offset, length);
  }

  #spill(extent: Extent, data: Uint8Array): void {
    const spill = { ...extent, number: (this.#spills.at(-1)?.number ?? 0) + 1 };
    Deno.mkdirSync(this.dir, { recursive: true });
    replaceFile(this.#pathOf(spill), data);
    if (this.#spills.push(spill) === 1) void this.#storeWhenThereIsRoom();
  }

  async #storeAll(): Promise<void> {
    while (this.hasSpilled) {
      const [spill] = this.#spills;
      await this.#apply(spill, await Deno.readFile(this.#pathOf(spill)));
      remove(this.#pathOf(spill));
      this.#spills.shift();
    }
  }

  async #storeWhenThereIsRoom(): Promise<void> {
    // What still fails is reported by the next seal.
    while (this.hasSpilled) await delay(RETRY_MS).then(() => this.store()).catch(() => {});
  }

  #pathOf({ number, offset, length }: Spill): string {
    return `${this.dir}/${number}-${offset}-${length}`;
  }
}
