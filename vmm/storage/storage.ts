import type { LayerId, Stack } from "../layers/layer-id.ts";
import type { Extent } from "../layers/layer-sink.ts";

/** What the storage daemon holds for one owner. */
export interface Holding {
  owner: string;
  /** Every layer that the owner's disk and images read from. */
  layers: LayerId[];
}

/**
 * The storage daemon as the rest of Brood sees it: it turns layer stacks into paths that a hypervisor can open.
 * A FUSE path is unguessable, cannot be listed and is open to any uid, so knowing it is the permission.
 * Calls made while the daemon restarts wait for it, and every call is safe to repeat.
 */
export interface Storage {
  readonly diskTransport: "ublk" | "fuse";
  /** The owner's one writable disk: a block device under ublk, else a regular file. `stack` may be empty. */
  openDisk(owner: string, stack: Stack, sizeBytes: number): Promise<string>;
  /**
   * A read-only regular file: guest memory, or the tools drive. Equal stacks get the same inode, and so share the
   * page cache, until their last owner is released. It can be opened for writing, as QEMU insists, but not written.
   */
  openImage(owner: string, stack: Stack, sizeBytes: number): Promise<string>;
  /**
   * Flushes the disk, turns its writable layer into the sealed layer `id` without copying it, and starts a new one.
   * Returns the disk's sealed stack, which lacks `id` if nothing was written. The caller syncs the new file.
   * On failure the disk is as it was.
   */
  sealDisk(owner: string, id: LayerId): Promise<Stack>;
  /** Writes and syncs the layer `id`, which reads the same as the consecutive layers `run`. Stalls no guest. */
  merge(run: Stack, id: LayerId): Promise<void>;
  /** Makes every open disk that contains `run` read `merged` in its place. */
  substitute(run: Stack, merged: LayerId): Promise<void>;
  /** The ranges of a stack that hold data, in ascending order. The rest reads as zeros. */
  dataExtents(stack: Stack): Promise<Extent[]>;
  /** Closes all that the owner opened, and deletes its writable layer. */
  release(owner: string): Promise<void>;
  holdings(): Promise<Holding[]>;
  /** Leaves the daemon serving its guests, for the next server to adopt. */
  detach(): void;
  /** Ends the daemon, leaving no process, mount, device or writable layer. */
  stop(): Promise<void>;
}
