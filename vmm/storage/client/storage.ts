import type { Stack } from "../../layers/layer-id.ts";
import type { DiskTransport, LayerCalls } from "../protocol.ts";

/**
 * The storage daemons as the rest of Brood sees them: they turn layer stacks into paths that a hypervisor can open.
 * A FUSE path is unguessable, cannot be listed and is open to any uid, so knowing it is the permission.
 * Calls made while a daemon restarts wait for it, and every call is safe to repeat.
 */
export interface Storage extends LayerCalls {
  readonly diskTransport: DiskTransport;
  /**
   * A read-only regular file: guest memory, or the tools drive. Equal stacks get the same inode, and so share the
   * page cache, until their last owner is released. It can be opened for writing, as QEMU insists, but not written.
   */
  openImage(owner: string, stack: Stack, sizeBytes: number): Promise<string>;
  /** Closes all that the owner opened, and deletes its writable layer. */
  release(owner: string): Promise<void>;
  /** Leaves the daemons serving their guests, for the next server to adopt. */
  detach(): void;
  /** Ends the daemons, leaving no process, mount, device or writable layer. */
  stop(): Promise<void>;
}
