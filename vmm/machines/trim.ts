/** Frees the blocks of a guest's deleted files, which Firecracker lets no guest discard. */
import type { GuestControl } from "../runners/guest-control.ts";
import type { Storage } from "../storage/client/storage.ts";

/** Less than this is not worth asking a guest about. Half of it may be the journal, which is stored but not used. */
const MIN_DEAD_BYTES = 64 * 2 ** 20;
/** With the compactor's third, this keeps what is stored within twice what is live. */
const MAX_DEAD_SHARE = 1 / 4;
/** No further ranges are asked for after this long. */
const TIME_LIMIT_MS = 10_000;

export interface GuestDisk {
  /** In the storage daemon. */
  owner: string;
  /** In the guest. */
  device: string;
  baseDepth: number;
}

/** The guest runs meanwhile, and need not hold still. One that lies can harm only this disk of its own. */
export async function trimDisk(storage: Storage, guest: GuestControl, disk: GuestDisk): Promise<void> {
  const { owner, device, baseDepth } = disk;
  const { storedBytes, ownBytes } = await storage.measureDisk(owner, baseDepth);
  if (ownBytes < MIN_DEAD_BYTES) return;
  const deadBytes = storedBytes - await guest.usedBytesOf(device);
  if (deadBytes < Math.max(MIN_DEAD_BYTES, MAX_DEAD_SHARE * ownBytes)) return;

  const deadlineMs = performance.now() + TIME_LIMIT_MS;
  for (let fromBytes: number | undefined = 0; fromBytes !== undefined && performance.now() < deadlineMs;) {
    const id = crypto.randomUUID();
    await storage.beginTrim(owner, id);
    const { ranges, nextBytes } = await guest.freeRangesOf(device, fromBytes);
    await storage.finishTrim(owner, id, ranges.map(([offset, length]) => ({ offset, length })));
    fromBytes = nextBytes;
  }
}
