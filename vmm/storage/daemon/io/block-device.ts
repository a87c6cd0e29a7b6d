import { isFullDisk } from "../../../layers/disk-space.ts";
import type { Pending } from "../../../layers/pending.ts";
import { messageOf } from "../../../sys/errors.ts";

export const ERRNO = {
  EPERM: 1,
  ENOENT: 2,
  EINTR: 4,
  EIO: 5,
  EAGAIN: 11,
  EACCES: 13,
  ENODEV: 19,
  ENOSPC: 28,
  EROFS: 30,
  ENOSYS: 38,
  ENODATA: 61,
} as const;

/** The most that the kernel asks for, or sends, in one request. */
export const MAX_REQUEST_BYTES = 2 ** 20;

export interface ReadOnlyDevice {
  readonly sizeBytes: number;
  /** `target` is the device's until the read has finished. */
  read(target: Uint8Array, offset: number): Pending;
}

/**
 * What FUSE and ublk both serve. Callers keep within `sizeBytes`. There is no flush: a finished write survives the
 * daemon's death, and nothing that is not sealed is meant to survive the host's.
 */
export interface BlockDevice extends ReadOnlyDevice {
  /** `data` may be reused as soon as this returns. */
  write(data: Uint8Array, offset: number): Pending;
  /** The range reads as zeros afterwards. */
  discard(offset: number, length: number): Pending;
}

/** Warns of a failed request, and returns the errno that the guest is told. */
export function reportFailure(error: unknown, warn: (message: string) => void): number {
  warn(`A guest's request failed: ${messageOf(error)}`);
  return isFullDisk(error) ? ERRNO.ENOSPC : ERRNO.EIO;
}
