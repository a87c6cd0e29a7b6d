import * as fc from "fast-check";
import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { openFileSource } from "../../vmm/layers/file-source.ts";
import { StackReader } from "../../vmm/layers/stack-reader.ts";
import { CaptureQueue } from "../../vmm/machines/capture-queue.ts";
import { MemoryWriters } from "../../vmm/machines/memory-writers.ts";
import { digestOf, MiB, noise } from "../storage/fixture.ts";

const NEVER = new AbortController().signal;

test("captures keep within their bytes and their number, one that is too large runs alone, and all get a turn", async () => {
  const anyCaptures = fc.array(fc.tuple(fc.constantFrom("a", "b"), fc.integer({ min: 1, max: 120 }), fc.nat(3)));
  await fc.assert(
    fc.asyncProperty(anyCaptures, async (captures) => {
      const queue = new CaptureQueue({ bytes: 100, count: 3 });
      const running = { bytes: 0, count: 0 };
      await Promise.all(captures.map(async ([tenant, bytes, steps]) => {
        using _turn = await queue.enter(tenant, bytes, NEVER);
        running.bytes += bytes;
        expect(++running.count).toBeLessThanOrEqual(3);
        if (running.count > 1) expect(running.bytes).toBeLessThanOrEqual(100);
        for (let step = 0; step < steps; step++) await setImmediate();
        running.bytes -= bytes;
        running.count--;
      }));
    }),
    { seed: 1 },
  );
});

test("one tenant's many captures do not hold up another's, and a VM that dies leaves the queue", async () => {
  const queue = new CaptureQueue({ bytes: 100, count: 1 });
  const order = [];
  const capture = async (tenant, signal = NEVER) => {
    using _turn = await queue.enter(tenant, 1, signal);
    order.push(tenant);
  };
  const dying = new AbortController();
  const doomed = (capture("first"), capture("doomed", dying.signal));
  const others = ["many", "many", "many", "one"].map((tenant) => capture(tenant));
  dying.abort(new Error("It died"));
  await expect(doomed).rejects.toThrow("It died");
  await Promise.all(others);
  expect(order).toEqual(["first", "many", "one", "many", "many"]);
});

test("a writer's thread makes a layer of a large diff, and after a failure leaves no file and works on", async () => {
  const dir = await Deno.makeTempDir({ prefix: "brood-capture-" });
  const writers = new MemoryWriters();
  onTestFinished(() => writers.close().then(() => Deno.remove(dir, { recursive: true })));
  // Past what goes through the page cache, with zero pages on both sides of that.
  const memory = noise(72 * MiB).fill(0, MiB, MiB + 8192).fill(0, 69 * MiB, 69 * MiB + 4096);
  await Deno.writeFile(`${dir}/diff`, memory);
  const job = {
    pages: { diffPath: `${dir}/diff`, freed: [] },
    path: `${dir}/layer`,
    sizeBytes: memory.length,
    writesThrough: true,
  };

  using writer = await writers.take();
  await expect(writer.write({ ...job, reserveBytes: 2 ** 60 })).rejects.toMatchObject({ code: "disk_full" });
  await writer.write(job);
  const source = openFileSource(job.path);
  const content = new Uint8Array(memory.length).fill(0xee);
  await (await StackReader.open([source])).read(content, 0);
  source.close();
  expect(digestOf(content)).toBe(digestOf(memory));
});
