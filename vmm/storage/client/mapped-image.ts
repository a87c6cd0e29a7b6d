import type { Extent } from "../../layers/layer-sink.ts";
import { checked, cString, libcFunctions } from "../../sys/libc.ts";

// Whatever may wait for the daemon runs in the thread pool.
const libc = libcFunctions({
  open: { parameters: ["buffer", "i32"], result: "i32", nonblocking: true },
  close: { parameters: ["i32"], result: "i32", nonblocking: true },
  mmap: { parameters: ["pointer", "usize", "i32", "i32", "i32", "i64"], result: "i64" },
  munmap: { parameters: ["i64", "usize"], result: "i32", nonblocking: true },
  mlock: { parameters: ["i64", "usize"], result: "i32", nonblocking: true },
  advise: { name: "madvise", parameters: ["i64", "usize", "i32"], result: "i32" },
  adviseInPool: { name: "madvise", parameters: ["i64", "usize", "i32"], result: "i32", nonblocking: true },
});

const O_RDONLY_CLOEXEC = 0o2000000;
const [PROT_READ, MAP_PRIVATE, MADV_WILLNEED, MADV_POPULATE_READ] = [1, 2, 3, 22];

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

  /** Reads the ranges side by side, and waits for the last. False if that failed, as it does once the file is gone. */
  async read(extents: readonly Extent[]): Promise<boolean> {
    for (const extent of extents) libc().advise(...this.#range(extent), MADV_WILLNEED);
    return await libc().adviseInPool(...this.#range(extents.at(-1)!), MADV_POPULATE_READ) === 0;
  }

  /** Keeps a range in memory until disposal. Where locking is not allowed, it is at least read in. */
  async lock(extent: Extent): Promise<void> {
    const range = this.#range(extent);
    if (await libc().mlock(...range) !== 0) await libc().adviseInPool(...range, MADV_POPULATE_READ);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await libc().munmap(this.start, BigInt(this.sizeBytes));
  }

  #range({ offset, length }: Extent): [address: bigint, length: bigint] {
    return [this.start + BigInt(offset), BigInt(length)];
  }
}
