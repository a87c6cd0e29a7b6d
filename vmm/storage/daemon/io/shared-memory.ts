import { checked, libcFunctions } from "../../../sys/libc.ts";

const libc = libcFunctions({
  mmap: { parameters: ["pointer", "usize", "i32", "i32", "i32", "i64"], result: "i64" },
  munmap: { parameters: ["i64", "usize"], result: "i32" },
});

const PROTECTION = { "read": 1, "write": 3 };
const MAP_SHARED_AND_POPULATE = 0x8001;

/** Memory shared with a file or with the kernel. Touching `buffer` after `unmap` crashes the process. */
export class SharedMemory {
  readonly buffer: ArrayBuffer;
  readonly #address: bigint;

  constructor(fd: number, sizeBytes: number, access: keyof typeof PROTECTION, offset = 0) {
    const mapped = libc().mmap(
      null,
      BigInt(sizeBytes),
      PROTECTION[access],
      MAP_SHARED_AND_POPULATE,
      fd,
      BigInt(offset),
    );
    this.#address = checked("map shared memory", mapped);
    this.buffer = Deno.UnsafePointerView.getArrayBuffer(Deno.UnsafePointer.create(this.#address)!, sizeBytes);
  }

  unmap(): void {
    libc().munmap(this.#address, BigInt(this.buffer.byteLength));
  }
}
