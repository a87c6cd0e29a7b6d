import type { Extent } from "../../layers/layer-sink.ts";
import { checked, cString, libcFunctions } from "../../sys/libc.ts";

// Whatever may wait for the daemon runs in the thread pool.
const libc = libcFunctions({
  open: { parameters: ["buffer", "i32"], result: "i32", nonblocking: true },
  close: { parameters: ["i32"], result: "i32", nonblocking: true },
  mmap: { parameters: ["pointer", "usize", "i32", "i32", "i32", "i64"], result: "i64" },
  munmap: { parameters: ["i64", "usize"], result: "i32", nonblocking: true },
  mlock: { parameters: ["i64", "usize"], result: "i32", nonblocking: true },
  madvise: { parameters: ["i64", "usize", "i32"], result: "i32", nonblocking: true },
  pidfdOpen: { name: "syscall", parameters: ["i64", "i64", "i64"], result: "i32" },
  advise: {
    name: "syscall",
    parameters: ["i64", "i64", "buffer", "i64", "i64", "i64"],
    result: "i64",
    nonblocking: true,
  },
});

const [SYS_PIDFD_OPEN, SYS_PROCESS_MADVISE] = [434n, 440n];
const O_RDONLY_CLOEXEC = 0o2000000;
const [PROT_READ, MAP_PRIVATE, MADV_WILLNEED, MADV_POPULATE_READ] = [1, 2, 3n, 22];

/** A file of the daemon's, mapped in order to bring its pages into the page cache. */
export class MappedImage implements AsyncDisposable {
  private constructor(private readonly start: bigint, private readonly sizeBytes: number) {}

  /** Undefined if the file was released. */
  static async open(path: string, sizeBytes: number): Promise<MappedImage | undefined> {
    const fd = await libc().open(cString(path), O_RDONLY_CLOEXEC);
    if (fd < 0) return;
    try {
      const start = libc().mmap(null, BigInt(sizeBytes), PROT_READ, MAP_PRIVATE, fd, 0n);
      return new MappedImage(checked("map an image", start), sizeBytes);
    } finally {
      await libc().close(fd);
    }
  }

  /** Has the kernel start reading up to 1024 ranges, in their order and in one call. */
  async prefetch(extents: readonly Extent[]): Promise<void> {
    const inside = extents.filter(({ offset, length }) => offset + length <= this.sizeBytes);
    const vectors = BigInt64Array.from(inside.flatMap((extent) => this.#range(extent)));
    const self = checked("open a pidfd", libc().pidfdOpen(SYS_PIDFD_OPEN, BigInt(Deno.pid), 0n));
    await libc().advise(SYS_PROCESS_MADVISE, BigInt(self), vectors, BigInt(inside.length), MADV_WILLNEED, 0n);
    await libc().close(self);
  }

  /** Keeps a range in memory until disposal. Where locking is not allowed, it is at least read in. */
  async lock(extent: Extent): Promise<void> {
    const range = this.#range(extent);
    if (await libc().mlock(...range) !== 0) await libc().madvise(...range, MADV_POPULATE_READ);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await libc().munmap(this.start, BigInt(this.sizeBytes));
  }

  #range({ offset, length }: Extent): [address: bigint, length: bigint] {
    return [this.start + BigInt(offset), BigInt(length)];
  }
}
