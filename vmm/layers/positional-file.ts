import { checked, cString, errno, libcFunctions, SystemError } from "../sys/libc.ts";
import type { Extent } from "./layer-sink.ts";

const libc = libcFunctions({
  open: { parameters: ["buffer", "i32", "u32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  closeInPool: { name: "close", parameters: ["i32"], result: "i32", nonblocking: true },
  lseek: { parameters: ["i32", "i64", "i32"], result: "i64" },
  pread: { parameters: ["i32", "buffer", "usize", "i64"], result: "i32" },
  preadInPool: { name: "pread", parameters: ["i32", "buffer", "usize", "i64"], result: "i32", nonblocking: true },
  preadv2: { parameters: ["i32", "buffer", "i32", "i64", "i32"], result: "i32" },
  pwrite: { parameters: ["i32", "buffer", "usize", "i64"], result: "i32" },
  pwriteInPool: { name: "pwrite", parameters: ["i32", "buffer", "usize", "i64"], result: "i32", nonblocking: true },
  ftruncate: { parameters: ["i32", "i64"], result: "i32" },
  fallocate: { parameters: ["i32", "i32", "i64", "i64"], result: "i32", nonblocking: true },
  posix_fadvise: { parameters: ["i32", "i64", "i64", "i32"], result: "i32", nonblocking: true },
  sync_file_range: { parameters: ["i32", "i64", "i64", "u32"], result: "i32", nonblocking: true },
});

const O_CLOEXEC = 0o2000000;
const OPEN_FLAGS = { "read": 0, "write": 0o2, "create": 0o102, "write directly": 0o40001 };
const [SEEK_END, SEEK_DATA, SEEK_HOLE] = [2, 3, 4];
const [EIO, ENXIO, EOPNOTSUPP] = [5, 6, 95];
const RWF_NOWAIT = 8;
const FADV_DONTNEED = 4;
const PUNCH_HOLE_KEEP_SIZE = 3;
const [WRITE, WAIT_BEFORE_AND_WRITE] = [2, 3];

/** The file ends too soon, or its disk fails. */
export class UnreadableError extends Error {
  constructor(path: string, readonly position: number, length: number) {
    super(`Cannot read ${length} bytes at ${position} of ${path}: it is too short or damaged`);
  }
}

/** A file read and written at given positions, which Deno's own files cannot do. Reads never wait for the disk. */
export class PositionalFile implements Disposable {
  readonly fd: number;
  /** `struct iovec`, on a buffer of its own so that V8 does not move it. */
  readonly #vector = new BigUint64Array(new ArrayBuffer(16));
  #canReadWithoutWaiting = true;
  #callsInPool = 0;
  #isClosed = false;

  constructor(readonly path: string, mode: keyof typeof OPEN_FLAGS = "read") {
    this.fd = checked(`open ${path}`, libc().open(cString(path), OPEN_FLAGS[mode] | O_CLOEXEC, 0o600));
  }

  measureBytes(): number {
    return Number(checked(`measure ${this.path}`, libc().lseek(this.fd, 0n, SEEK_END)));
  }

  /** Fills `target` as a `ByteSource` does: at once from the page cache, else in the thread pool. */
  read(target: Uint8Array, position: number): void | Promise<void> {
    if (!this.#canReadWithoutWaiting) return this.readSync(target, position);
    this.#assertOpen();
    this.#vector[0] = Deno.UnsafePointer.value(Deno.UnsafePointer.of(target as Uint8Array<ArrayBuffer>));
    this.#vector[1] = BigInt(target.length);
    const count = libc().preadv2(this.fd, this.#vector, 1, BigInt(position), RWF_NOWAIT);
    if (count === target.length) return;
    if (count >= 0 || errno() !== EOPNOTSUPP) return this.readInPool(target, position);
    this.#canReadWithoutWaiting = false;
    this.readSync(target, position);
  }

  readSync(target: Uint8Array, position: number): void {
    this.#assertOpen();
    const count = libc().pread(this.fd, target as Uint8Array<ArrayBuffer>, BigInt(target.length), BigInt(position));
    if (count < 0 && errno() !== EIO) throw new SystemError(`read ${this.path}`, errno());
    if (count < target.length) throw new UnreadableError(this.path, position, target.length);
  }

  async readInPool(target: Uint8Array, position: number): Promise<void> {
    const count = await this.#inPool(() =>
      libc().preadInPool(this.fd, target as Uint8Array<ArrayBuffer>, BigInt(target.length), BigInt(position))
    );
    if (count < target.length) throw new UnreadableError(this.path, position, target.length);
  }

  write(data: Uint8Array, position: number): void {
    this.#assertOpen();
    const count = libc().pwrite(this.fd, data as Uint8Array<ArrayBuffer>, BigInt(data.length), BigInt(position));
    if (count < 0) throw new SystemError(`write ${this.path}`, errno());
    if (count < data.length) this.write(data.subarray(count), position + count);
  }

  /** False if it failed. The reason stays on the pool's thread. */
  async tryWriteInPool(data: Uint8Array, position: number): Promise<boolean> {
    const count = await this.#inPool(() =>
      libc().pwriteInPool(this.fd, data as Uint8Array<ArrayBuffer>, BigInt(data.length), BigInt(position))
    );
    return count === data.length;
  }

  truncate(sizeBytes: number): void {
    checked(`resize ${this.path}`, libc().ftruncate(this.fd, BigInt(sizeBytes)));
  }

  /** Gives a range's space back, where the filesystem can. What the range reads as afterwards is undefined. */
  async freeSpace(position: number, length: number): Promise<void> {
    if (this.#isClosed) return;
    await this.#inPool(() => libc().fallocate(this.fd, PUNCH_HOLE_KEEP_SIZE, BigInt(position), BigInt(length)));
  }

  /** Waits for the previous write-back and starts the next. False means that the disk has lost data. */
  async writeBack(): Promise<boolean> {
    if (this.#isClosed) return true;
    return await this.#inPool(() => libc().sync_file_range(this.fd, 0n, 0n, WAIT_BEFORE_AND_WRITE)) === 0;
  }

  /** Sets the disk to work on the dirty pages. A failure is left for the next sync to report. */
  async startWriteBack(): Promise<void> {
    if (!this.#isClosed) await this.#inPool(() => libc().sync_file_range(this.fd, 0n, 0n, WRITE));
  }

  /** So that the next reads come from the disk. */
  async dropCache(): Promise<void> {
    await this.#inPool(() => libc().posix_fadvise(this.fd, 0n, 0n, FADV_DONTNEED));
  }

  /** The ranges that are not holes. */
  *dataExtents(): Generator<Extent> {
    for (let end = 0n;;) {
      const start = libc().lseek(this.fd, end, SEEK_DATA);
      if (start < 0n && errno() === ENXIO) return;
      end = checked(`seek in ${this.path}`, libc().lseek(this.fd, start, SEEK_HOLE));
      yield { offset: Number(start), length: Number(end - start) };
    }
  }

  /** Calls in progress still finish. */
  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    if (this.#callsInPool === 0) libc().close(this.fd);
  }

  /** For a large deleted file, whose last close frees every block of it. */
  async closeInPool(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    if (this.#callsInPool === 0) await libc().closeInPool(this.fd);
  }

  [Symbol.dispose](): void {
    this.close();
  }

  async #inPool(call: () => Promise<number>): Promise<number> {
    this.#assertOpen();
    this.#callsInPool++;
    try {
      return await call();
    } finally {
      if (--this.#callsInPool === 0 && this.#isClosed) await libc().closeInPool(this.fd);
    }
  }

  /** The descriptor's number may by now stand for another guest's file. */
  #assertOpen(): void {
    if (this.#isClosed) throw new Error(`${this.path} is closed`);
  }
}

/** As a direct write needs them. */
export function pageAlignedBytes(length: number): Uint8Array<ArrayBuffer> {
  const buffer = new ArrayBuffer(length + 4096);
  const address = Deno.UnsafePointer.value(Deno.UnsafePointer.of(buffer));
  return new Uint8Array(buffer, Number(-address & 4095n), length);
}
