import { VmmError } from "../../sys/errors.ts";
import { cString } from "../../sys/libc.ts";
import type { BlockCache } from "./block-cache.ts";

// An errcode_t is a long, but every code fits in 32 bits, which spares each call a bigint.
const FUNCTIONS = {
  ext2fs_open: { parameters: ["buffer", "i32", "i32", "u32", "pointer", "buffer"], result: "i32" },
  ext2fs_read_bitmaps: { parameters: ["pointer"], result: "i32" },
  ext2fs_close: { parameters: ["pointer"], result: "i32" },
  ext2fs_new_inode: { parameters: ["pointer", "u32", "i32", "pointer", "buffer"], result: "i32" },
  ext2fs_inode_alloc_stats2: { parameters: ["pointer", "u32", "i32", "i32"], result: "void" },
  ext2fs_read_inode_full: { parameters: ["pointer", "u32", "buffer", "i32"], result: "i32" },
  ext2fs_write_inode_full: { parameters: ["pointer", "u32", "buffer", "i32"], result: "i32" },
  ext2fs_bmap2: {
    parameters: ["pointer", "u32", "pointer", "pointer", "i32", "u64", "pointer", "buffer"],
    result: "i32",
  },
  ext2fs_punch: { parameters: ["pointer", "u32", "pointer", "pointer", "u64", "u64"], result: "i32" },
  ext2fs_free_ext_attr: { parameters: ["pointer", "u32", "pointer"], result: "i32" },
  ext2fs_xattrs_open: { parameters: ["pointer", "u32", "buffer"], result: "i32" },
  ext2fs_xattr_set: { parameters: ["pointer", "buffer", "buffer", "usize"], result: "i32" },
  ext2fs_xattrs_close: { parameters: ["buffer"], result: "i32" },
  initialize_ext2_error_table: { parameters: [], result: "void" },
  error_message: { parameters: ["i64"], result: "pointer" },
  calloc: { parameters: ["usize", "usize"], result: "pointer" },
} as const;

export type Libext2fs = Deno.DynamicLibrary<typeof FUNCTIONS>["symbols"];

export function loadLibext2fs(): Libext2fs {
  const { symbols } = Deno.dlopen("libext2fs.so.2", FUNCTIONS);
  symbols.initialize_ext2_error_table();
  return symbols;
}

const BLOCK_ALLOC_FAIL = 2133571400;
const INODE_ALLOC_FAIL = 2133571401;

export function checkExt2(lib: Libext2fs, code: number): void {
  if (code === 0) return;
  const isFull = code === BLOCK_ALLOC_FAIL || code === INODE_ALLOC_FAIL;
  if (isFull) throw new VmmError("invalid", "The image does not fit on its disk");
  throw new VmmError("invalid", Deno.UnsafePointerView.getCString(lib.error_message(BigInt(code))!));
}

const OPEN_READ_WRITE_64_BITS = 0x20001;
const MAGIC_IO_CHANNEL = 2133571333n;
const MAGIC_IO_MANAGER = 2133571335n;
/** `struct_io_manager` and `struct_io_channel` are arrays of 64-bit slots, and both fit in this many. */
const STRUCT_SLOTS = 32;
const MANAGER_SLOTS = { open: 2, close: 3, setBlockSize: 4, read: 5, write: 6, flush: 7, read64: 11, write64: 12 };

/**
 * Opens the filesystem, with an I/O manager that sends all of the library's reads and writes through `cache`.
 * The structs and callbacks last as long as the process. What a callback throws comes out of the library call.
 */
export function openFilesystem(lib: Libext2fs, cache: BlockCache): Deno.PointerObject {
  const address = Deno.UnsafePointer.value;
  const slotsAt = (pointer: Deno.PointerValue, count: number) =>
    new BigUint64Array(Deno.UnsafePointerView.getArrayBuffer(pointer!, count * 8));
  const [manager, channel] = [0, 1].map(() => lib.calloc(BigInt(STRUCT_SLOTS), 8n));
  const managerSlots = slotsAt(manager, STRUCT_SLOTS);
  const channelSlots = slotsAt(channel, STRUCT_SLOTS);
  managerSlots[0] = MAGIC_IO_MANAGER;
  channelSlots.set([MAGIC_IO_CHANNEL, address(manager)]);
  const channelBlockBytes = new Int32Array(channelSlots.buffer, 24, 1);
  channelBlockBytes[0] = 1024;

  function callback<const P extends readonly Deno.NativeType[]>(
    parameters: P,
    act: (...args: Deno.FromNativeParameterTypes<P>) => void,
  ): bigint {
    const succeed = (...args: Deno.FromNativeParameterTypes<P>) => (act(...args), 0n);
    return address(new Deno.UnsafeCallback({ parameters, result: "i64" }, succeed as never).pointer);
  }
  // A negative count is in bytes, not blocks.
  const transfer = (direction: "read" | "write") =>
    callback(["pointer", "u64", "i32", "pointer"], (_channel, block, count, data) => {
      const length = count < 0 ? -count : count * channelBlockBytes[0];
      const bytes = new Uint8Array(Deno.UnsafePointerView.getArrayBuffer(data!, length));
      cache[direction](bytes, Number(block) * channelBlockBytes[0]);
    });
  managerSlots[MANAGER_SLOTS.open] = callback(["pointer", "i32", "pointer"], (_name, _flags, result) => {
    slotsAt(result, 1)[0] = address(channel);
  });
  managerSlots[MANAGER_SLOTS.setBlockSize] = callback(["pointer", "i32"], (_channel, blockBytes) => {
    channelBlockBytes[0] = blockBytes;
  });
  managerSlots[MANAGER_SLOTS.close] = managerSlots[MANAGER_SLOTS.flush] = callback([], () => {});
  managerSlots[MANAGER_SLOTS.read] = managerSlots[MANAGER_SLOTS.read64] = transfer("read");
  managerSlots[MANAGER_SLOTS.write] = managerSlots[MANAGER_SLOTS.write64] = transfer("write");

  const result = new BigUint64Array(1);
  checkExt2(lib, lib.ext2fs_open(cString("disk"), OPEN_READ_WRITE_64_BITS, 0, 0, manager, result));
  const filesystem = Deno.UnsafePointer.create(result[0])!;
  checkExt2(lib, lib.ext2fs_read_bitmaps(filesystem));
  return filesystem;
}
