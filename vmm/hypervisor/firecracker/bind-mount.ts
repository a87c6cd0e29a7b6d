import { checked, cString, libcFunctions } from "../../sys/libc.ts";

const SYSCALL = { name: "syscall", parameters: ["i64", "i64", "i64", "i64", "i64", "i64"], result: "i32" } as const;
const libc = libcFunctions({
  direct: SYSCALL,
  inPool: { ...SYSCALL, nonblocking: true },
  close: { parameters: ["i32"], result: "i32" },
});

const [UMOUNT2, OPEN_TREE, MOVE_MOUNT, MOUNT_SETATTR] = [166, 428, 429, 442];
const AT_FDCWD = -100;
const AT_EMPTY_PATH = 0x1000;
const CLONE_AND_CLOEXEC = 0x1 | 0o2000000;
const FROM_EMPTY_PATH = 0x4;
const DETACH_WITHOUT_FOLLOWING = 0x2 | 0x8;
const MOUNT_ATTR_RDONLY = 1n;

type Argument = number | Uint8Array<ArrayBuffer> | BigUint64Array<ArrayBuffer>;

/**
 * Mounts the file `source` on a new file `target`. The mount is made read-only before it is attached, since a
 * remount would not reach the copy that propagates into the jail.
 * Errors leave the source out: to know a FUSE path is to have access to it.
 */
export async function bindMount(source: string, target: string, access: "read-only" | "writable"): Promise<void> {
  const action = `mount a file on ${target}`;
  Deno.openSync(target, { createNew: true, write: true }).close();
  const mount = await call(action, OPEN_TREE, AT_FDCWD, cString(source), CLONE_AND_CLOEXEC);
  try {
    if (access === "read-only") {
      const attributes = new BigUint64Array([MOUNT_ATTR_RDONLY, 0n, 0n, 0n]);
      await call(action, MOUNT_SETATTR, mount, cString(""), AT_EMPTY_PATH, attributes, attributes.byteLength);
    }
    await call(action, MOVE_MOUNT, mount, cString(""), AT_FDCWD, cString(target), FROM_EMPTY_PATH);
  } finally {
    libc().close(mount);
  }
}

/** Whoever has the file open keeps it. */
export async function unmount(target: string): Promise<void> {
  await call(`unmount ${target}`, UMOUNT2, cString(target), DETACH_WITHOUT_FOLLOWING);
}

/**
 * Runs in the thread pool, since it may wait for the storage daemon or for the kernel's mount lock.
 * errno cannot be read from there, so a failure is repeated here, which also keeps the buffers alive until then.
 */
async function call(action: string, ...args: Argument[]): Promise<number> {
  const result = await libc().inPool(...toRegisters(args));
  return result >= 0 ? result : checked(action, libc().direct(...toRegisters(args)));
}

function toRegisters(args: Argument[]): [bigint, bigint, bigint, bigint, bigint, bigint] {
  const [a, b, c, d = 0n, e = 0n, f = 0n] = args.map((argument) =>
    typeof argument === "number" ? BigInt(argument) : Deno.UnsafePointer.value(Deno.UnsafePointer.of(argument.buffer))
  );
  return [a, b, c, d, e, f];
}
