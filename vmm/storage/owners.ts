import { VmmError } from "../errors.ts";
import { type LayerId, newLayerId, type Stack } from "../layers/layer-id.ts";
import type { Extent } from "../layers/layer-sink.ts";
import { MAX_IMAGE_BYTES, SECTOR_BYTES } from "../layers/lsmt.ts";
import type { SharedStack, SharedStacks } from "../layers/shared-stacks.ts";
import type { FuseFiles } from "./fuse/files.ts";
import type { LayerFiles } from "./layer-files.ts";
import type { Calls } from "./protocol.ts";
import { RecordedDisk } from "./recorded-disk.ts";
import type { DiskRecord, ImageRecord, OwnerRecord, Records } from "./records.ts";
import type { Holding } from "./storage.ts";
import type { UblkDevices } from "./ublk/devices.ts";

export interface OwnersParts {
  records: Records;
  stacks: SharedStacks;
  layerFiles: LayerFiles;
  fuse: FuseFiles;
  /** Present if new disks use it, or recovered ones do. */
  ublk?: UblkDevices;
  diskTransport: "ublk" | "fuse";
}

interface Image {
  record: ImageRecord;
  stack: SharedStack;
  owners: number;
}

interface Held {
  disk?: RecordedDisk;
  images: ImageRecord[];
}

/** Who has which disks and images open. One owner's calls run in turn; different owners' run side by side. */
export class Owners implements Omit<Calls, "restart" | "stop"> {
  readonly #held = new Map<string, Held>();
  readonly #images = new Map<string, Image>();
  readonly #lastTurns = new Map<string, Promise<unknown>>();

  constructor(private readonly parts: OwnersParts) {}

  /** Takes over from the daemon before. Reads no layer, so it cannot fail for a registry that is down. */
  recover(records: OwnerRecord[]): void {
    for (const { owner, disk, images } of records) {
      this.#held.set(owner, { images });
      for (const image of images) this.#shareImage(image);
      if (disk) this.#serveDisk(owner, disk);
    }
    const writables = [...this.#held.values()].flatMap(({ disk }) => disk?.record.writable ?? []);
    this.parts.layerFiles.sweep(new Set(writables));
  }

  openDisk(owner: string, stack: Stack, sizeBytes: number): Promise<string> {
    return this.#inTurn(owner, async () => {
      const open = this.#held.get(owner)?.disk?.record;
      if (open && keyOf({ ...open, stack: open.openedWith }) === keyOf({ stack, sizeBytes })) return this.#pathOf(open);
      if (open) throw new VmmError("invalid", `${owner} has another disk open`);
      using _loaded = await this.#load(stack, sizeBytes);
      using undo = new DisposableStack();
      const ublkId = this.parts.diskTransport === "ublk" ? await this.parts.ublk!.take(sizeBytes) : undefined;
      if (ublkId !== undefined) undo.defer(() => this.parts.ublk!.remove(ublkId));
      const disk = {
        name: this.parts.fuse.newName(),
        stack,
        sizeBytes,
        ublkId,
        openedWith: stack,
        writable: newLayerId(),
      };
      this.#save(owner, { disk });
      undo.move();
      this.#serveDisk(owner, disk);
      return this.#pathOf(disk);
    });
  }

  openImage(owner: string, stack: Stack, sizeBytes: number): Promise<string> {
    return this.#inTurn(owner, async () => {
      using _loaded = await this.#load(stack, sizeBytes);
      const shared = this.#images.get(keyOf({ stack, sizeBytes }));
      const image = shared?.record ?? { name: this.parts.fuse.newName(), stack, sizeBytes };
      const images = this.#held.get(owner)?.images ?? [];
      if (!images.some(({ name }) => name === image.name)) {
        this.#save(owner, { images: [...images, image] });
        this.#heldBy(owner).images.push(image);
        this.#shareImage(image);
      }
      return this.parts.fuse.pathOf(image.name);
    });
  }

  blockDeviceOf(owner: string): Promise<string | null> {
    const record = this.#held.get(owner)?.disk?.record;
    return Promise.resolve(record?.ublkId === undefined ? null : this.#pathOf(record));
  }

  sealDisk(owner: string, id: LayerId): Promise<Stack> {
    return this.#inTurn(owner, () => {
      const disk = this.#held.get(owner)?.disk;
      if (!disk) throw new VmmError("not_found", `${owner} has no disk open`);
      return disk.seal(id);
    });
  }

  async merge(run: Stack, id: LayerId): Promise<void> {
    using stack = this.parts.stacks.acquire(run);
    await this.parts.layerFiles.merge(stack, id);
  }

  async substitute(run: Stack, merged: LayerId): Promise<void> {
    const users = [...this.#held].filter(([, { disk }]) => disk?.record.stack.includes(run[0]));
    for (const [owner] of users) await this.#inTurn(owner, () => this.#held.get(owner)?.disk?.substitute(run, merged));
  }

  async dataExtents(layers: Stack): Promise<Extent[]> {
    using stack = this.parts.stacks.acquire(layers);
    return (await stack.load()).index.mappings.dataExtents();
  }

  release(owner: string): Promise<string[]> {
    return this.#inTurn(owner, async () => {
      const held = this.#held.get(owner);
      if (!held) return [];
      this.parts.records.delete(owner);
      this.#held.delete(owner);
      const gone = held.images.filter((image) => this.#unshareImage(image));
      const ublkId = held.disk?.record.ublkId;
      if (held.disk && ublkId === undefined) gone.push(held.disk.record);
      for (const { name } of gone) this.parts.fuse.remove(name);
      if (ublkId !== undefined) this.parts.ublk!.remove(ublkId);
      await held.disk?.close();
      return gone.map(({ name }) => this.parts.fuse.pathOf(name));
    });
  }

  holdings(): Promise<Holding[]> {
    return Promise.resolve([...this.#held].map(([owner, { disk, images }]) => ({
      owner,
      layers: [...new Set([...disk?.record.stack ?? [], ...images.flatMap(({ stack }) => stack)])],
    })));
  }

  async #load(layers: Stack, sizeBytes: number): Promise<SharedStack> {
    if (!(sizeBytes > 0 && sizeBytes <= MAX_IMAGE_BYTES && sizeBytes % SECTOR_BYTES === 0)) {
      throw new VmmError("invalid", `A disk or image is whole sectors, at most 1 TiB, and not ${sizeBytes} bytes`);
    }
    using stack = this.parts.stacks.acquire(layers);
    const { end } = (await stack.load()).index.mappings;
    if (end > sizeBytes) throw new VmmError("invalid", `The layers hold ${end} bytes, which do not fit ${sizeBytes}`);
    return stack.retain();
  }

  #serveDisk(owner: string, record: DiskRecord): void {
    const { stacks, layerFiles, fuse, ublk } = this.parts;
    const disk = new RecordedDisk(record, stacks, layerFiles, (disk) => this.#save(owner, { disk }));
    this.#heldBy(owner).disk = disk;
    if (record.ublkId === undefined) fuse.addDisk(record.name, disk.device);
    else ublk!.attach(record.ublkId, disk.device, () => disk.noteLostWrite());
  }

  #shareImage(record: ImageRecord): void {
    const known = this.#images.get(keyOf(record));
    if (known) return void known.owners++;
    const stack = this.parts.stacks.acquire(record.stack);
    this.#images.set(keyOf(record), { record, stack, owners: 1 });
    this.parts.fuse.addImage(record.name, { sizeBytes: record.sizeBytes, read: stack.read.bind(stack) });
  }

  /** True if that was its last owner. */
  #unshareImage(record: ImageRecord): boolean {
    const image = this.#images.get(keyOf(record))!;
    if (--image.owners > 0) return false;
    image.stack[Symbol.dispose]();
    return this.#images.delete(keyOf(record));
  }

  #pathOf({ name, ublkId }: DiskRecord): string {
    return ublkId === undefined ? this.parts.fuse.pathOf(name) : this.parts.ublk!.pathOf(ublkId);
  }

  #heldBy(owner: string): Held {
    if (!this.#held.has(owner)) this.#held.set(owner, { images: [] });
    return this.#held.get(owner)!;
  }

  #save(owner: string, change: Partial<OwnerRecord>): void {
    const held = this.#held.get(owner);
    this.parts.records.save({ owner, disk: held?.disk?.record, images: held?.images ?? [], ...change });
  }

  async #inTurn<T>(owner: string, action: () => T | Promise<T>): Promise<T> {
    const turn = (this.#lastTurns.get(owner) ?? Promise.resolve()).then(action, action);
    this.#lastTurns.set(owner, turn);
    try {
      return await turn;
    } finally {
      if (this.#lastTurns.get(owner) === turn) this.#lastTurns.delete(owner);
    }
  }
}

function keyOf({ stack, sizeBytes }: Pick<ImageRecord, "stack" | "sizeBytes">): string {
  return `${sizeBytes} ${stack.join()}`;
}
