import * as fc from "fast-check";
import { expect, test } from "vitest";
import { findWrittenPages, readPagemap } from "../../vmm/hypervisor/written-pages.ts";
import { cString, libcFunctions } from "../../vmm/sys/libc.ts";

const PAGE = 4096;
const PAGES = 20_000;

const libc = libcFunctions({
  open: { parameters: ["buffer", "i32"], result: "i32" },
  mmap: { parameters: ["usize", "usize", "i32", "i32", "i32", "i64"], result: "pointer" },
});

test.each([["PAGEMAP_SCAN", undefined], ["reading the pagemap", readPagemap]])(
  "%s finds exactly the written pages",
  async (_, method) => {
    const path = await Deno.makeTempFile();
    await Deno.truncate(path, PAGES * PAGE);
    const pointer = libc().mmap(0n, BigInt(PAGES * PAGE), 3, 2, libc().open(cString(path), 0), 0n);
    await Deno.remove(path);
    const bytes = new Uint8Array(Deno.UnsafePointerView.getArrayBuffer(pointer, PAGES * PAGE));

    // Scattered enough to need more than one scan. The other pages are read, which must not count.
    const isWritten = await fc.sample(fc.boolean(), { seed: 5, numRuns: PAGES, unbiased: true });
    for (const [page, written] of isWritten.entries()) {
      if (written) bytes[page * PAGE] = 1;
      else expect(bytes[page * PAGE]).toBe(0);
    }
    const memory = { pid: Deno.pid, address: Number(Deno.UnsafePointer.value(pointer)), sizeBytes: PAGES * PAGE };
    const found = (await findWrittenPages(memory, method))
      .flatMap(({ offset, length }) => Array.from({ length: length / PAGE }, (_, i) => offset / PAGE + i));
    expect(found).toEqual(isWritten.flatMap((written, page) => written ? [page] : []));
  },
);
