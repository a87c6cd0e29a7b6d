import { libc } from "./libc.ts";

/** V8 would let dead buffers grow to 64 MiB and more, which is more than the guest holds in reserve for envd. */
const COLLECT_EVERY_BYTES = 8 * 1024 * 1024;
const CHUNK_HEADER_BYTES = 8n;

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
  fillHeapGaps();
}

/**
 * Left free, the gaps would serve a restored guest's first allocations, and each would cost it a copy of another page.
 * With them taken for good, those allocations lie side by side at the heap's end.
 */
function fillHeapGaps(): void {
  const lastPages = libc().sbrk(0n) - 8192n;
  for (let chunkBytes = 65_536n; chunkBytes >= 32n; chunkBytes /= 2n) {
    for (let address; (address = libc().malloc(chunkBytes - CHUNK_HEADER_BYTES)) !== 0n && address < lastPages;);
  }
}

export function countBuffer(bytes: number): void {
  if ((bytesSinceCollection += bytes) >= COLLECT_EVERY_BYTES) collectGarbage();
}
