import type { Extent } from "../layers/layer-sink.ts";
import { checked, cString, libcFunctions } from "../sys/libc.ts";

// Whatever may wait for the daemon runs in the thread pool.
const libc = libcFunctions({
  open: { parameters: ["buffer", "i32"], result: "i32", nonblocking: true },
  close: { parameters: ["i32"], result: "i32", nonblocking: true },
  mmap: { parameters: ["pointer", "usize", "i32", "i32", "i32", "i64"], result: "i64" },
  munmap: { parameters: ["i64", "usize"], result: "i32" },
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
const [PROT_READ, MAP_PRIVATE, MADV_WILLNEED] = [1, 2, 3n];

/** Has the kernel start reading up to 1024 ranges of a file into the page cache, in their order and in one call. */
export async function prefetch(path: string, sizeBytes: number, extents: readonly Extent[]): Promise<void> {
  await using undo = new AsyncDisposableStack();
  const close = async (fd: number) => void await libc().close(fd);
  const fd = await libc().open(cString(path), O_RDONLY_CLOEXEC);
  if (fd < 0) return; // It was released already.
  undo.adopt(fd, close);
  const start = checked("map an image", libc().mmap(null, BigInt(sizeBytes), PROT_READ, MAP_PRIVATE, fd, 0n));
  undo.defer(() => void libc().munmap(start, BigInt(sizeBytes)));
  const self = undo.adopt(checked("open a pidfd", libc().pidfdOpen(SYS_PIDFD_OPEN, BigInt(Deno.pid), 0n)), close);
  const inside = extents.filter(({ offset, length }) => offset + length <= sizeBytes);
  const vectors = BigInt64Array.from(inside.flatMap(({ offset, length }) => [start + BigInt(offset), BigInt(length)]));
  await libc().advise(SYS_PROCESS_MADVISE, BigInt(self), vectors, BigInt(inside.length), MADV_WILLNEED, 0n);
}
