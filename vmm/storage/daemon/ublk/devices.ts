import { setTimeout as delay } from "node:timers/promises";
import type { SpaceReserve } from "../../../layers/disk-space.ts";
import { messageOf } from "../../../sys/errors.ts";
import { exists } from "../../../sys/files-sync.ts";
import { SystemError } from "../../../sys/libc.ts";
import type { BlockDevice } from "../io/block-device.ts";
import { type BufferedDevice, CachedDisk } from "./cached-disk.ts";
import { UblkControl } from "./control.ts";
import { UblkQueues } from "./queues.ts";

/** A device's size is fixed when it starts, so spare ones are kept for the sizes that were asked for last. */
const SPARES_PER_SIZE = 4;
const SIZES_WITH_SPARES = 3;
/** The kernel can take its 30 s request timeout to notice that a busy daemon has died. */
const RECOVERY_TIMEOUT_MS = 90_000;
const RECOVERY_RETRY_MS = 10;
/** A deletion returns when the id is free: not while a stray process has the device open, or another server reuses it. */
const CLOSE_TIMEOUT_MS = 20_000;

const refuse = (): never => {
  throw new Error("The ublk device belongs to no sandbox");
};
/** udev reads every new device. */
const SPARE: BlockDevice = { sizeBytes: 0, read: (target) => void target.fill(0), write: refuse, discard: refuse };
const REMOVED: BlockDevice = { ...SPARE, read: refuse };

/** This server's ublk devices. Each serves one disk and is then removed, so no guest sees another's cached pages. */
export class UblkDevices {
  readonly #control = new UblkControl();
  readonly #disks = new Map<number, CachedDisk>();
  readonly #spareIds = new Set<number>();
  /** By size, the least recently wanted first. */
  readonly #spares = new Map<number, Promise<number>[]>();
  readonly #removals = new Set<Promise<void>>();
  readonly requests: UblkQueues;

  /** `ownerTag` tells our devices from those of other servers and programs. */
  constructor(
    private readonly ownerTag: bigint,
    private readonly reserve: SpaceReserve,
    private readonly warn: (message: string) => void,
  ) {
    this.requests = new UblkQueues((id) => this.#disks.get(id) ?? (this.#spareIds.has(id) ? SPARE : REMOVED), warn);
  }

  pathOf(id: number): string {
    return `/dev/ublkb${id}`;
  }

  /** Throws unless devices can be made and reached from here. */
  async probe(): Promise<void> {
    const id = await this.#control.add(this.ownerTag);
    const isVisible = exists(`/dev/ublkc${id}`);
    await this.#control.send("delete", id);
    if (!isVisible) throw new Error("New devices do not appear in /dev: in a container, mount the host's /dev");
  }

  /** A started device that reads as zeros until it is attached, if the kernel gives us one. */
  take(sizeBytes: number): Promise<number | undefined> {
    const spares = this.#spares.get(sizeBytes) ?? [];
    this.#spares.delete(sizeBytes);
    this.#spares.set(sizeBytes, spares);
    if (this.#spares.size > SIZES_WITH_SPARES) this.#removeSpares(this.#spares.keys().next().value!);
    const taken = spares.shift()?.catch(() => this.#create(sizeBytes)) ?? this.#create(sizeBytes);
    while (spares.length < SPARES_PER_SIZE) {
      // At once, so that a burst of starts waits for one creation and not for a chain of them.
      const spare = this.#create(sizeBytes);
      spare.catch(() => {}); // Whoever takes it tries again.
      spares.push(spare);
    }
    return taken.catch((error) => void this.warn(`A disk is served through FUSE: ${messageOf(error)}`));
  }

  attach(id: number, disk: BufferedDevice, onLostWrite: () => void): void {
    this.#spareIds.delete(id);
    this.#disks.set(id, new CachedDisk(id, disk, this.reserve, onLostWrite));
  }

  /** Cuts the device off at once. The kernel's slow part, which waits for its last user, goes on in the background. */
  remove(id: number): void {
    this.#disks.get(id)?.close();
    this.#disks.delete(id);
    this.#inBackground(this.#destroy(id));
  }

  /** Resumes the attached devices, and removes the others that earlier daemons of this server left. */
  async recover(): Promise<void> {
    const resumptions = [...this.#disks.keys()].map((id) =>
      this.#resume(id).catch((error) => this.warn(`A disk is lost: ${messageOf(error)}`))
    );
    for (const { name } of [...Deno.readDirSync("/sys/class/ublk-char")]) {
      const id = Number(name.slice("ublkc".length));
      if (!this.#disks.has(id) && await this.#isOurs(id)) this.remove(id);
    }
    await Promise.all(resumptions);
  }

  async close(): Promise<void> {
    for (const sizeBytes of [...this.#spares.keys()]) this.#removeSpares(sizeBytes);
    await Promise.race([Promise.all(this.#removals), delay(CLOSE_TIMEOUT_MS)]);
  }

  async #create(sizeBytes: number): Promise<number> {
    const id = await this.#control.add(this.ownerTag);
    this.#spareIds.add(id);
    try {
      await this.#control.configure(id, sizeBytes);
      this.requests.open(id);
      await this.#control.send("start", id);
      return id;
    } catch (error) {
      this.remove(id);
      throw error;
    }
  }

  async #resume(id: number): Promise<void> {
    if (!await this.#isOurs(id)) throw new Error(`ublk device ${id} was removed`);
    for (const deadline = performance.now() + RECOVERY_TIMEOUT_MS;; await delay(RECOVERY_RETRY_MS)) {
      try {
        await this.#control.send("begin to recover", id);
        break;
      } catch (error) {
        if (!(error instanceof SystemError && error.code === "EBUSY") || performance.now() > deadline) throw error;
      }
    }
    this.requests.open(id);
    await this.#control.send("finish recovering", id);
    this.#disks.get(id)?.resume();
  }

  async #destroy(id: number): Promise<void> {
    this.#spareIds.delete(id);
    // If someone else removed it, the id may by now be another server's.
    if (!await this.#isOurs(id)) return this.requests.close(id);
    await this.#control.send("stop", id);
    this.requests.close(id);
    await this.#control.send("delete", id);
  }

  #isOurs(id: number): Promise<boolean> {
    return this.#control.ownerTagOf(id).then((ownerTag) => ownerTag === this.ownerTag, () => false);
  }

  #removeSpares(sizeBytes: number): void {
    for (const spare of this.#spares.get(sizeBytes)!) {
      this.#inBackground(spare.then((id) => this.#destroy(id), () => {}));
    }
    this.#spares.delete(sizeBytes);
  }

  #inBackground(removal: Promise<void>): void {
    const tracked = removal.catch((error) => this.warn(messageOf(error))).finally(() => this.#removals.delete(tracked));
    this.#removals.add(tracked);
  }
}
