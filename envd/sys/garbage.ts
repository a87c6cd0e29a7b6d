import { libc } from "./libc.ts";

/** V8 would let dead buffers grow to 64 MiB and more, which is more than the guest holds in reserve for envd. */
const COLLECT_EVERY_BYTES = 8 * 1024 * 1024;

let bytesSinceCollection = 0;

/** Needs V8's `--expose-gc`, which init passes. */
function collectGarbage(): void {
  bytesSinceCollection = 0;
  (globalThis as { gc?: () => void }).gc?.();
}

/** Also hands the freed memory back to the kernel. */
export function shrink(): void {
  collectGarbage();
  libc().malloc_trim(0n);
}

export function countBuffer(bytes: number): void {
  if ((bytesSinceCollection += bytes) >= COLLECT_EVERY_BYTES) collectGarbage();
}
