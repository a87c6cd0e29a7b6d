import type { ByteSource } from "../layers/byte-source.ts";
import { checked, cString, libcFunctions } from "../sys/libc.ts";

const libc = libcFunctions({
  open: { parameters: ["buffer", "i32"], result: "i32" },
  lseek: { parameters: ["i32", "i64", "i32"], result: "i64" },
  // The result is an ssize_t that always fits in 32 bits. Declaring it so spares each read a bigint.
  pread: { parameters: ["i32", "buffer", "usize", "i64"], result: "i32" },
  preadOffLoop: { name: "pread", parameters: ["i32", "buffer", "usize", "i64"], result: "i32", nonblocking: true },
  close: { parameters: ["i32"], result: "i32" },
});

const O_RDONLY_CLOEXEC = 0o2000000;
const SEEK_END = 2;

/** A local file, read with one synchronous `pread`. It stays readable if it is deleted meanwhile. */
export class FileSource implements ByteSource {
  readonly sizeBytes: number;
  #fd: number;

  /** Throws a `SystemError`, whose code is `ENOENT` if there is no such file. */
  constructor(readonly path: string) {
    this.#fd = checked(`open ${path}`, libc().open(cString(path), O_RDONLY_CLOEXEC));
    this.sizeBytes = Number(libc().lseek(this.#fd, 0n, SEEK_END));
  }

  read(target: Uint8Array, offset: number): void {
    while (target.length > 0) {
      const count = libc().pread(this.#fd, target as Uint8Array<ArrayBuffer>, BigInt(target.length), BigInt(offset));
      if (count === target.length) return;
      if (checked(`read ${this.path}`, count) === 0) throw new Error(`${this.path} is truncated at byte ${offset}`);
      target = target.subarray(count);
      offset += count;
    }
  }

  /** For long reads that may have to wait for the disk. */
  async readOffLoop(target: Uint8Array, offset: number): Promise<void> {
    const bytes = target as Uint8Array<ArrayBuffer>;
    const count = await libc().preadOffLoop(this.#fd, bytes, BigInt(bytes.length), BigInt(offset));
    // The errno stayed on the other thread: let the plain read meet the fault again, and name it.
    if (count !== target.length) this.read(target, offset);
  }

  close(): void {
    if (this.#fd >= 0) libc().close(this.#fd);
    this.#fd = -1;
  }
}
