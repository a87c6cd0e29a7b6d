import { libcFunctions } from "./libc.ts";

const libc = libcFunctions({
  syscall: { parameters: ["i64", "i64", "buffer", "i64"], result: "i64" },
  sched_getscheduler: { parameters: ["i32"], result: "i32" },
});

const SYS_SCHED_SETATTR = 314n;
const SCHED_OTHER = 0;
const RESET_ON_FORK = 1;
const NICE = -10;
/** From Linux 6.12, a thread that wakes takes the core at once from one with a longer slice. */
const SLICE_NS = 300_000;

/**
 * For a thread that requests wait for: when every core is busy, it goes first. Without `pid` it is this thread, and not
 * what that starts. With one, it is that process and its later children. Best effort: some containers may not.
 */
export function runPromptly(pid = 0): void {
  if (libc().sched_getscheduler(pid) !== SCHED_OTHER) return;
  // A `struct sched_attr`: size, policy, flags (2 words), nice, priority, runtime (2 words), and two unused times.
  const attributes = Int32Array.of(48, SCHED_OTHER, pid ? 0 : RESET_ON_FORK, 0, NICE, 0, SLICE_NS, 0, 0, 0, 0, 0);
  libc().syscall(SYS_SCHED_SETATTR, BigInt(pid), attributes, 0n);
}
