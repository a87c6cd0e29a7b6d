import * as fc from "fast-check";
import { randomBytes } from "node:crypto";
import { PassThrough, Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { pipeInBatches } from "../../vmm/interception/pipe-in-batches.ts";

test("every byte arrives in order, though buffers are freed on the way", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.integer({ min: 1, max: 300_000 })), async (sizes) => {
      const chunks = sizes.map((size) => randomBytes(size));
      const [sent, received] = [Buffer.concat(chunks), []];
      const write = (chunk, _, done) => setImmediate(() => done(void received.push(Buffer.from(chunk))));
      const reader = new Writable({ write });
      pipeInBatches(Readable.from(chunks), reader);
      await finished(reader);
      expect(Buffer.concat(received).equals(sent)).toBe(true);
    }),
    { seed: 17, numRuns: 30 },
  );
});

test("a reader that stalls stops the source", async () => {
  const [source, reader] = [new PassThrough(), new Writable({ write() {} })];
  pipeInBatches(source, reader);
  for (let turn = 0; turn < 50; turn++) await sleep(1, source.write(Buffer.alloc(2 ** 17)));
  expect(reader.writableLength).toBeLessThan(2 ** 20 + 2 ** 18);
  expect(source.isPaused()).toBe(true);
});
