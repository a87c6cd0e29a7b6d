import { checked, libcFunctions } from "../../../sys/libc.ts";

const libc = libcFunctions({
  capget: { parameters: ["buffer", "buffer"], result: "i32" },
  capset: { parameters: ["buffer", "buffer"], result: "i32" },
  prctl: { parameters: ["i32", "u64", "u64", "u64", "u64"], result: "i32" },
});

const CAPABILITY_VERSION_3 = 0x20080522;
const CAP_SYS_ADMIN = 1 << 21;
const PR_SET_IO_FLUSHER = 57;

/** Runs `action` with this thread's CAP_SYS_ADMIN switched off. */
export function withoutSysAdmin(action: () => void): void {
  const header = new Uint32Array([CAPABILITY_VERSION_3, 0]);
  const sets = new Uint32Array(6);
  checked("read capabilities", libc().capget(header, sets));
  checked("drop a capability", libc().capset(header, sets.with(0, sets[0] & ~CAP_SYS_ADMIN)));
  try {
    action();
  } finally {
    checked("restore a capability", libc().capset(header, sets));
  }
}

/** Keeps this thread from waiting, when memory is short, for writes that only it can serve. Best effort. */
export function declareIoFlusher(): void {
  libc().prctl(PR_SET_IO_FLUSHER, 1n, 0n, 0n, 0n);
}
