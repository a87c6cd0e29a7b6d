import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { copyDiff } from "../../vmm/hypervisor/firecracker/diff.ts";
import { findFreedPages } from "../../vmm/hypervisor/firecracker/freed-pages.ts";
import { PositionalFile } from "../../vmm/layers/positional-file.ts";
import { libcFunctions } from "../../vmm/sys/libc.ts";

const [PAGE, PAGES] = [4096, 64];
const [READ_WRITE, PRIVATE, FIXED_ANONYMOUS] = [3, 2, 0x30];

const libc = libcFunctions({
  mmap: { parameters: ["usize", "usize", "i32", "i32", "i32", "i64"], result: "pointer" },
  munmap: { parameters: ["pointer", "usize"], result: "i32" },
});

test("a diff and the freed pages, laid over the snapshot, give the memory as it is", async () => {
  const dir = await Deno.makeTempDir({ dir: "/dev/shm" });
  onTestFinished(() => Deno.remove(dir, { recursive: true }));
  await Deno.writeFile(`${dir}/memory`, new Uint8Array(PAGES * PAGE).fill(1));
  using snapshot = new PositionalFile(`${dir}/memory`);
  const step = fc.tuple(fc.constantFrom("free", "write", "capture"), fc.integer({ min: 1, max: 54 }), fc.nat(7));

  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 30, size: "max" }), async (steps) => {
      const pointer = libc().mmap(0n, BigInt(PAGES * PAGE), READ_WRITE, PRIVATE, snapshot.fd, 0n);
      using _mapped = { [Symbol.dispose]: () => libc().munmap(pointer, BigInt(PAGES * PAGE)) };
      const memory = new Uint8Array(Deno.UnsafePointerView.getArrayBuffer(pointer, PAGES * PAGE));
      const [saved, expected, dirty] = [Array(PAGES).fill(1), Array(PAGES).fill(1), new Set()];
      for (const [action, first, more] of [...steps, ["capture"]]) {
        if (action === "free") {
          // As Firecracker does.
          const address = Deno.UnsafePointer.value(pointer) + BigInt(first * PAGE);
          libc().mmap(address, BigInt((more + 1) * PAGE), READ_WRITE, PRIVATE | FIXED_ANONYMOUS, -1, 0n);
          expected.fill(0, first, first + more + 1);
        } else if (action === "write") {
          memory[first * PAGE] = expected[first] = more + 2;
          dirty.add(first);
        } else {
          using diff = new PositionalFile(`${dir}/diff`, "create");
          diff.truncate(0);
          for (const page of dirty) diff.write(new Uint8Array(PAGE).fill(expected[page]), page * PAGE);
          dirty.clear();
          const freed = await findFreedPages(Deno.pid, PAGES * PAGE);
          let end = 0;
          await copyDiff(
            { diffPath: diff.path, freed },
            {
              append(extents, data) {
                for (let { offset, length, isZero } of extents) {
                  expect(offset).toBeGreaterThanOrEqual(end);
                  for (end = offset + length; offset < end; offset += PAGE) {
                    saved[offset / PAGE] = isZero ? 0 : data[0];
                    if (!isZero) data = data.subarray(PAGE);
                  }
                }
              },
            },
          );
          expect(saved).toEqual(expected);
        }
      }
    }),
    { seed: 3, numRuns: 50 },
  );
});
