import { setTimeout as delay } from "node:timers/promises";
import type { SpaceReserve } from "../../../layers/disk-space.ts";
import type { Pending } from "../../../layers/pending.ts";
import { run } from "../../../sys/run.ts";
import type { BlockDevice } from "../io/block-device.ts";

const SPACE_CHECK_MS = 500;

/** A disk that takes writes for which the host has no room yet. */
export interface BufferedDevice extends BlockDevice {
  readonly hasSpilled: boolean;
}

/**
 * A disk behind the page cache of a block device. By the time a write reaches us the guest has been told that it
 * succeeded, so refusing it would lose data in silence. At the reserve we therefore make the device read-only, which
 * fails the guest's next write to its face, and still take what is cached already.
 */
export class CachedDisk implements BlockDevice {
  readonly sizeBytes: number;
  #isReadOnly = false;
  #isClosed = false;

  constructor(
    private readonly id: number,
    private readonly disk: BufferedDevice,
    private readonly reserve: SpaceReserve,
    private readonly onLostWrite: () => void,
  ) {
    this.sizeBytes = disk.sizeBytes;
  }

  read(target: Uint8Array, offset: number): Pending {
    return this.disk.read(target, offset);
  }

  write(data: Uint8Array, offset: number): Pending {
    if (!this.#isReadOnly && !this.#hasRoomFor(data.length)) void this.#refuseWritesUntilThereIsRoom();
    const lose = (error: unknown): never => {
      if (!this.#isClosed) this.onLostWrite();
      throw error;
    };
    try {
      const writing = this.disk.write(data, offset);
      if (writing) return writing.catch(lose);
    } catch (error) {
      lose(error);
    }
  }

  discard(offset: number, length: number): Pending {
    return this.disk.discard(offset, length);
  }

  /** Carries on where a daemon that had made the device read-only left off. */
  resume(): void {
    if (Deno.readTextFileSync(`/sys/block/ublkb${this.id}/ro`).trim() === "1") {
      void this.#refuseWritesUntilThereIsRoom();
    }
  }

  close(): void {
    this.#isClosed = true;
  }

  #hasRoomFor(bytes: number): boolean {
    return !this.disk.hasSpilled && this.reserve.hasRoomFor(bytes);
  }

  // In a process of its own, since opening the device can wait for requests that this one serves.
  async #refuseWritesUntilThereIsRoom(): Promise<void> {
    this.#isReadOnly = true;
    try {
      await run(["blockdev", "--setro", `/dev/ublkb${this.id}`]);
      do await delay(SPACE_CHECK_MS); while (!this.#isClosed && !this.#hasRoomFor(0));
      if (!this.#isClosed) await run(["blockdev", "--setrw", `/dev/ublkb${this.id}`]);
    } finally {
      this.#isReadOnly = false;
    }
  }
}
