import { type LayerId, newLayerId, type Stack } from "../../layers/layer-id.ts";
import type { Extent } from "../../layers/layer-sink.ts";
import { MAX_IMAGE_BYTES, SECTOR_BYTES } from "../../layers/lsmt.ts";
import type { SharedStack, SharedStacks } from "../../layers/shared-stacks.ts";
import { VmmError } from "../../sys/errors.ts";
import { KeyedLock } from "../../sys/keyed-lock.ts";
import type { Calls, DiskTransport, DiskUse, Holding, LayerCheck, OpenedImage } from "../protocol.ts";
import type { FuseFiles } from "./fuse/files.ts";
import type { Images } from "./images.ts";
import type { LayerFiles } from "./layer-files.ts";
import type { LayerHealth } from "./layer-health.ts";
import { RecordedDisk } from "./recorded-disk.ts";
import type { DiskRecord, ImageRecord, OwnerRecord, Records } from "./records.ts";
import type { UblkDevices } from "./ublk/devices.ts";

export interface OwnersParts {
  images: Images;
  records: Records;
  stacks: SharedStacks;
  health: LayerHealth;
  layerFiles: LayerFiles;
  fuse: FuseFiles;
  /** Present if new disks use it, or recovered ones do. */
  ublk?: UblkDevices;
  diskTransport: DiskTransport;
}

interface Held {
  disk?: RecordedDisk;
  images: ImageRecord[];
}

/** Who has which disks and images open. One owner's calls run in turn; different owners' run side by side. */
export class Owners implements Omit<Calls, "restart" | "stop"> {
  readonly #held = new Map<string, Held>();
  readonly #turns = new KeyedLock();

  constructor(private readonly parts: OwnersParts) {}

  /** Takes over from the daemon before. Reads no layer, so it cannot fail for a registry that is down. */
  recover(records: OwnerRecord[]): void {
    for (const { owner, disk, images } of records) {
      this.#held.set(owner, { images });
      for (const image of images) this.parts.images.share(image, "recovered");
      if (disk) this.#serveDisk(owner, disk);
    }
    const names = [...this.#held.values()].flatMap(({ disk }) => disk ? [disk.record.name, disk.record.writable] : []);
    this.parts.layerFiles.sweep(new Set(names));
  }

  openDisk(owner: string, stack: Stack, sizeBytes: number): Promise<string> {
    return this.#turns.run(owner, async () => {
      const open = this.#held.get(owner)?.disk?.record;
      if (open?.sizeBytes === sizeBytes && open.openedWith.join() === stack.join()) return this.#pathOf(open);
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

  openImage(owner: string, stack: Stack, sizeBytes: number): Promise<OpenedImage> {
    return this.#turns.run(owner, async () => {
      using _loaded = await this.#load(stack, sizeBytes);
      const image = this.parts.images.recordFor(stack, sizeBytes);
      const workingSet = this.parts.images.workingSetOf(image);
      const images = this.#held.get(owner)?.images ?? [];
      if (!images.some(({ name }) => name === image.name)) {
        this.#save(owner, { images: [...images, image] });
        this.#heldBy(owner).images.push(image);
        this.parts.images.share(image, "new");
      }
      return { path: this.parts.fuse.pathOf(image.name), workingSet };
    });
  }

  blockDeviceOf(owner: string): Promise<string | null> {
    const record = this.#held.get(owner)?.disk?.record;
    return Promise.resolve(record?.ublkId === undefined ? null : this.#pathOf(record));
  }

  sealDisk(owner: string, id: LayerId): Promise<Stack> {
    return this.#withDisk(owner, async (disk) => {
      await disk.prepareSeal();
      return disk.seal(id);
    });
  }

  measureDisk(owner: string, baseDepth: number): Promise<DiskUse> {
    return this.#withDisk(owner, ({ device }) => device.measure(baseDepth));
  }

  beginTrim(owner: string, id: string): Promise<void> {
    return this.#withDisk(owner, ({ device }) => device.beginTrim(id));
  }

  finishTrim(owner: string, id: string, free: Extent[]): Promise<void> {
    return this.#withDisk(owner, ({ device }) => device.finishTrim(id, free));
  }

  async merge(run: Stack, id: LayerId): Promise<void> {
    using stack = this.parts.stacks.acquire(run);
    await this.parts.layerFiles.merge(stack, id);
  }

  async substitute(run: Stack, merged: LayerId): Promise<void> {
    const users = [...this.#held].filter(([, { disk }]) => disk?.record.stack.includes(run[0]));
    for (const [owner] of users) {
      await this.#turns.run(owner, async () => await this.#held.get(owner)?.disk?.substitute(run, merged));
    }
  }

  async dataExtents(layers: Stack): Promise<Extent[]> {
    using stack = this.parts.stacks.acquire(layers);
    return (await stack.load()).index.mappings.dataExtents();
  }

  release(owner: string): Promise<string[]> {
    return this.#turns.run(owner, async () => {
      const held = this.#held.get(owner);
      if (!held) return [];
      this.parts.records.delete(owner);
      this.#held.delete(owner);
      const gone = held.images.filter((image) => this.parts.images.unshare(image));
      if (held.disk) {
        const { record } = held.disk;
        if (record.ublkId === undefined) gone.push(record);
        else this.parts.ublk!.remove(record.ublkId);
        this.parts.fuse.remove(record.name);
        await held.disk.close();
      }
      return gone.map(({ name }) => this.parts.fuse.pathOf(name));
    });
  }

  holdings(): Promise<Holding[]> {
    return Promise.resolve([...this.#held].map(([owner, { disk, images }]) => ({
      owner,
      layers: [...new Set([...disk?.record.stack ?? [], ...images.flatMap(({ stack }) => stack)])],
    })));
  }

  diskOwners(): Promise<string[]> {
    return Promise.resolve([...this.#held].filter(([, { disk }]) => disk).map(([owner]) => owner));
  }

  checkLayer(id: LayerId): Promise<LayerCheck> {
    return this.parts.health.check(id);
  }

  damageIn(layers: Stack): Promise<string | undefined> {
    return Promise.resolve(this.parts.health.damageIn(layers));
  }

  #withDisk<T>(owner: string, work: (disk: RecordedDisk) => T | Promise<T>): Promise<T> {
    return this.#turns.run(owner, async () => {
      const disk = this.#held.get(owner)?.disk;
      if (!disk) throw new VmmError("not_found", `${owner} has no disk open`);
      return await work(disk);
    });
  }

  async #load(layers: Stack, sizeBytes: number): Promise<SharedStack> {
    if (!(sizeBytes > 0 && sizeBytes <= MAX_IMAGE_BYTES && sizeBytes % SECTOR_BYTES === 0)) {
      throw new VmmError("invalid", `A disk or image is whole sectors, at most 1 TiB, and not ${sizeBytes} bytes`);
    }
    using stack = this.parts.stacks.acquire(layers);
    const reader = await stack.load();
    // Another owner may have had it open since long before.
    await reader.checkLengths();
    const { end } = reader.index.mappings;
    if (end > sizeBytes) throw new VmmError("invalid", `The layers hold ${end} bytes, which do not fit ${sizeBytes}`);
    return stack.retain();
  }

  #serveDisk(owner: string, record: DiskRecord): void {
    const { stacks, layerFiles, fuse, ublk } = this.parts;
    const disk = new RecordedDisk(record, stacks, layerFiles, (disk) => this.#save(owner, { disk }));
    this.#heldBy(owner).disk = disk;
    if (record.ublkId === undefined) fuse.addDisk(record.name, disk.device);
    else ublk!.attach(record.ublkId, disk.spilling!, () => disk.noteLostWrite());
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
}
