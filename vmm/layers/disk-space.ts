import { VmmError } from "../sys/errors.ts";
import { checked, cString, libcFunctions } from "../sys/libc.ts";

const libc = libcFunctions({ statvfs: { parameters: ["buffer", "buffer"], result: "i32" } });
const STATVFS_WORDS = 16;
const [FRAGMENT_BYTES, AVAILABLE_FRAGMENTS] = [1, 4];

/** The part of a filesystem's free space that layers may not take. */
export class SpaceReserve {
  readonly #path: Uint8Array<ArrayBuffer>;
  readonly #statvfs = new BigUint64Array(STATVFS_WORDS);

  constructor(pathOnFilesystem: string, readonly reserveBytes: number) {
    this.#path = cString(pathOnFilesystem);
  }

  hasRoomFor(bytes: number): boolean {
    if (this.reserveBytes === 0) return true;
    checked("measure free disk space", libc().statvfs(this.#path, this.#statvfs));
    return Number(this.#statvfs[FRAGMENT_BYTES] * this.#statvfs[AVAILABLE_FRAGMENTS]) - bytes >= this.reserveBytes;
  }

  /** Throws `disk_full` unless `bytes` more can be written. */
  assertRoomFor(bytes: number): void {
    if (this.hasRoomFor(bytes)) return;
    const reserveMiB = Math.round(this.reserveBytes / 2 ** 20);
    throw new VmmError("disk_full", `The host's disk is full: it is down to its reserve of ${reserveMiB} MiB`);
  }
}

export function isFullDisk(error: unknown): boolean {
  const explained = explainFullDisk(error);
  return explained instanceof VmmError && explained.code === "disk_full";
}

/** Turns the system's error for a full disk into ours, and leaves any other as it is. */
export function explainFullDisk(error: unknown): unknown {
  const code = (error as { code?: string } | undefined)?.code;
  const isFull = code === "ENOSPC" || code === "EDQUOT"
    || /os error (28|122)\b|No space left on device/.test(String(error));
  return isFull ? new VmmError("disk_full", "The host's disk is full", { cause: error }) : error;
}
