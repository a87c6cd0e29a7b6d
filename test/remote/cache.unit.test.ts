import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { CachedSource, CHUNK_BYTES } from "../../vmm/remote/cached-source.ts";
import { ChunkCache } from "../../vmm/remote/chunk-cache.ts";
import { openZFile } from "../../vmm/remote/zfile/reader.ts";
import { VmmError } from "../../vmm/sys/errors.ts";
import { withRetries } from "../../vmm/sys/retry.ts";
import { directoryBytes, noise, readRange, scratchDir, zfileOf } from "./bytes.ts";

const content = noise(40 * CHUNK_BYTES + 1234);

/** `remote.answer` may be replaced, to misbehave. */
async function cached({ bytes = content, dir = scratchDir(), chunks = 100, retryMs = 60_000 } = {}) {
  const remote = {
    name: "the object",
    sizeBytes: bytes.length,
    requests: [],
    answer: (range) => range,
    async fetchRange(offset, length) {
      remote.requests.push({ offset, length });
      return await remote.answer(Uint8Array.from(bytes.subarray(offset, offset + length)));
    },
  };
  const cache = new ChunkCache(dir, chunks * CHUNK_BYTES);
  await cache.load();
  const writes = vi.spyOn(cache, "write");
  const source = new CachedSource(remote, cache, "key", retryMs);
  async function warm(chunk) {
    await readRange(source, chunk * CHUNK_BYTES, 1);
    await Promise.all(writes.mock.results.map(({ value }) => value));
  }
  return { remote, source, dir, warm };
}

test("concurrent reads are right, and the cache stays within its bound, however small", async () => {
  const reads = fc.array(fc.tuple(fc.nat(content.length), fc.nat(3 * CHUNK_BYTES)), { minLength: 1, maxLength: 8 });
  await fc.assert(
    fc.asyncProperty(fc.nat(6), fc.array(reads, { maxLength: 6 }), async (chunks, rounds) => {
      const { source, dir } = await cached({ chunks });
      for (const round of rounds) {
        await Promise.all(round.map(async ([offset, length]) => {
          const expected = content.subarray(offset, offset + length);
          expect((await readRange(source, offset, expected.length)).equals(expected)).toBe(true);
          expect(directoryBytes(dir)).toBeLessThanOrEqual(chunks * CHUNK_BYTES);
        }));
      }
    }),
    { seed: 9, numRuns: 30 },
  );
});

test("readers of one chunk share one fetch, and later ones need no promise", async () => {
  const { source, remote } = await cached();
  await Promise.all([0, 10, 4096].map((offset) => readRange(source, CHUNK_BYTES + offset, 100)));
  expect(source.read(new Uint8Array(1), CHUNK_BYTES)).toBeUndefined();
  expect(remote.requests).toEqual([{ offset: CHUNK_BYTES, length: CHUNK_BYTES }]);
});

test("sequential reading fetches ahead, and each byte once", async () => {
  const { source, remote } = await cached();
  for (let chunk = 0; chunk <= 40; chunk++) await readRange(source, chunk * CHUNK_BYTES, 1000);
  expect(remote.requests.length).toBeLessThan(10);
  expect(remote.requests.reduce((sum, { length }) => sum + length, 0)).toBe(content.length);
});

test("the chunk read longest ago is evicted", async () => {
  const { remote, warm } = await cached({ chunks: 2 });
  for (const chunk of [0, 10, 0, 20, 0, 10]) await warm(chunk);
  expect(remote.requests.map(({ offset }) => offset / CHUNK_BYTES)).toEqual([0, 10, 20, 10]);
});

test("a restart keeps the cache, cut to its new size", async () => {
  const before = await cached();
  for (const chunk of [0, 10, 20]) await before.warm(chunk);
  const after = await cached({ dir: before.dir });
  for (const chunk of [0, 10, 20]) await after.warm(chunk);
  expect(after.remote.requests).toEqual([]);
  await cached({ dir: before.dir, chunks: 1 });
  expect(directoryBytes(before.dir)).toBe(CHUNK_BYTES);
});

test.each([
  ["torn by a power cut", (path) => Deno.writeFileSync(path, new Uint8Array(CHUNK_BYTES))],
  ["deleted by the operator", (path) => Deno.removeSync(path)],
])("a chunk %s is fetched again", async (_, damage) => {
  const before = await cached();
  await before.warm(0);
  const { source, dir } = await cached({ dir: before.dir });
  for (const { name } of Deno.readDirSync(dir)) damage(`${dir}/${name}`);
  expect(await readRange(source, 0, 100)).toEqual(content.subarray(0, 100));
});

test("reads go on when the cache cannot be written", async () => {
  const dir = `${scratchDir()}/cache`;
  const { source } = await cached({ dir });
  await Deno.remove(dir);
  expect((await readRange(source)).equals(content)).toBe(true);
});

test("a block that was damaged on its way is fetched again, not kept", async () => {
  const { source, remote } = await cached({ bytes: await zfileOf(content) });
  const layer = await openZFile(source, "The layer");
  const before = remote.requests.length;
  remote.answer = (range) => remote.requests.length === before + 1 ? range.fill(7) : range;
  expect(await readRange(layer, 1_000_000, 100)).toEqual(content.subarray(1_000_000, 1_000_100));
  remote.answer = (range) => range.fill(7);
  await expect(readRange(layer, 3_000_000, 100)).rejects.toThrow(/is corrupt/);
  remote.answer = (range) => range;
  expect(await readRange(layer, 3_000_000, 100)).toEqual(content.subarray(3_000_000, 3_000_100));
});

test("failures and short answers are retried", async () => {
  const { source, remote } = await cached();
  const faults = [() => Promise.reject(new Error("reset")), (range) => range.subarray(1)];
  remote.answer = (range) => faults.shift()?.(range) ?? range;
  expect(await readRange(source, 0, 100)).toEqual(content.subarray(0, 100));
  expect(remote.requests).toHaveLength(3);
});

test("silence ends in a clear error, and the next read tries anew", async () => {
  const { source, remote } = await cached({ retryMs: 200 });
  remote.answer = () => new Promise(() => {});
  const failure = { code: "unavailable", message: "Cannot read the object: no answer in time" };
  await expect(readRange(source, 0, 100)).rejects.toMatchObject(failure);
  remote.answer = (range) => range;
  source.retryMs = 60_000;
  expect(await readRange(source, 0, 100)).toEqual(content.subarray(0, 100));
});

test("a refusal is not retried", async () => {
  const { source, remote } = await cached();
  remote.answer = () => Promise.reject(new VmmError("forbidden", "No"));
  await expect(readRange(source, 0, 100)).rejects.toThrow("No");
  expect(remote.requests).toHaveLength(1);
});

test("closing a source ends the reads that wait", async () => {
  const { source, remote } = await cached();
  remote.answer = () => new Promise(() => {});
  const reading = readRange(source, 0, 100);
  source.close();
  await expect(reading).rejects.toThrow(/Stopped reading/);
});

test("an attempt that hangs is aborted for another", async () => {
  const signals = [];
  const attempt = (signal) => signals.push(signal) === 1 ? new Promise(() => {}) : Promise.resolve("done");
  expect(await withRetries("try", { totalMs: 60_000, attemptMs: 20 }, attempt)).toBe("done");
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
});
