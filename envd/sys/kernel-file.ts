import { cString, decode, encode } from "./bytes.ts";
import { checked, libc, O_CLOEXEC, O_RDWR } from "./libc.ts";

const scratch = new Uint8Array(4096);

/** Files that envd creates this way are for root alone. */
export function openFile(path: string, flags: number): number {
  return checked(`open '${path}'`, libc().open(cString(path), flags | O_CLOEXEC, 0o600));
}

export function exists(path: string): boolean {
  return libc().access(cString(path), 0) === 0;
}

/** A small file in /proc, /sys or /dev, held open so that each use is one system call. */
export class KernelFile {
  readonly #fd: number;

  constructor(readonly path: string, flags: number = O_RDWR) {
    this.#fd = openFile(path, flags);
  }

  read(): string {
    const count = checked(`read ${this.path}`, libc().pread(this.#fd, scratch, BigInt(scratch.length), 0n));
    return decode(scratch.subarray(0, count));
  }

  write(text: string): void {
    const bytes = encode(text);
    checked(`write ${this.path}`, libc().pwrite(this.#fd, bytes, BigInt(bytes.length), 0n));
  }
}
