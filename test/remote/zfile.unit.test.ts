import * as fc from "fast-check";
import { Buffer } from "node:buffer";
import { zstdDecompressSync } from "node:zlib";
import tar from "tar-stream";
import { describe, expect, test } from "vitest";
import { CorruptLayerError } from "../../vmm/remote/corrupt-layer.ts";
import { unwrapBlob } from "../../vmm/remote/unwrap.ts";
import { crc32c } from "../../vmm/remote/zfile/crc32c.ts";
import { decodeTrailer, encodeRecord, MAX_BLOCKS } from "../../vmm/remote/zfile/format.ts";
import { openZFile } from "../../vmm/remote/zfile/reader.ts";
import { diskLike, memorySource, noise, readRange, zfileOf } from "./bytes.ts";

const seeded = { seed: 5, numRuns: 100 };
const formats = fc.record({
  algorithm: fc.constantFrom("lz4", "zstd"),
  blockBytes: fc.constantFrom(512, 4096, 32768, 65536),
});
const open = (bytes) => openZFile(memorySource(bytes), "The layer");
const trailerOf = (file) => decodeTrailer(file.subarray(-512), file.length, "The layer");
const withTrailer = (file, changes) =>
  Buffer.concat([file.subarray(0, -512), encodeRecord("trailer", { ...trailerOf(file), ...changes })]);

test("the checksum is CRC-32C without its inversions", () => {
  expect(~crc32c(Buffer.from("123456789"), ~0) >>> 0).toBe(0xe3069283);
});

test("any sequence of reads gives the bytes that were compressed", async () => {
  const reads = fc.array(fc.tuple(fc.nat(), fc.nat(70_000), fc.boolean()), { minLength: 5, maxLength: 30 });
  await fc.assert(
    fc.asyncProperty(formats, fc.nat(200_000), reads, async (format, length, reads) => {
      const plain = diskLike(length, length);
      const source = await open(await zfileOf(plain, format));
      expect(source.sizeBytes).toBe(length);
      let end = 0;
      for (const [at, count, continues] of reads) {
        const start = continues ? end : at % (length + 1);
        end = Math.min(start + count, length);
        expect((await readRange(source, start, end - start)).equals(plain.subarray(start, end))).toBe(true);
      }
    }),
    seeded,
  );
});

test.each(["lz4", "zstd"])("%s takes incompressible data of several batches", async (algorithm) => {
  const plain = noise(2_500_001);
  expect((await readRange(await open(await zfileOf(plain, { algorithm })))).equals(plain)).toBe(true);
});

test("each block that we write is a zstd frame that another decoder reads", async () => {
  const plain = diskLike(1000);
  const file = await zfileOf(plain);
  expect(zstdDecompressSync(file.subarray(512, trailerOf(file).indexOffset - 4))).toEqual(plain);
});

test("a read past the end is refused", async () => {
  const source = await open(await zfileOf(diskLike(1000)));
  await expect(readRange(source, 900, 101)).rejects.toThrow(RangeError);
});

test("damage anywhere gives an error or the right bytes, never wrong ones", async () => {
  const plain = diskLike(20_000);
  await fc.assert(
    fc.asyncProperty(
      formats,
      fc.nat(),
      fc.boolean(),
      fc.integer({ min: 1, max: 255 }),
      async (format, at, tail, mask) => {
        const file = await zfileOf(plain, format);
        file[tail ? file.length - 1 - at % 700 : at % file.length] ^= mask;
        const outcome = await open(file).then(readRange).catch((error) => error);
        expect(outcome instanceof CorruptLayerError || plain.equals(outcome)).toBe(true);
      },
    ),
    { ...seeded, numRuns: 600 },
  );
});

test("a truncated file does not open", async () => {
  const file = await zfileOf(diskLike(20_000));
  await fc.assert(
    fc.asyncProperty(fc.nat(file.length - 1), async (length) => {
      await expect(open(file.subarray(0, length))).rejects.toThrow(CorruptLayerError);
    }),
    seeded,
  );
});

test.each([
  [{ blockCount: MAX_BLOCKS + 1, plainBytes: (MAX_BLOCKS + 1) * 4096 }, /the limit is/],
  [{ blockCount: MAX_BLOCKS, plainBytes: MAX_BLOCKS * 4096 }, /index lies outside/],
  [{ blockBytes: 2 ** 30, blockCount: 1 }, /block size/],
  [{ plainBytes: 2 ** 60 }, /disagree/],
  [{ indexChecksum: 1 }, /index fails its checksum/],
  [{ algorithm: undefined }, /neither LZ4 nor zstd/],
])("a trailer that claims %o is refused", async (changes, message) => {
  const file = await zfileOf(diskLike(20_000), { blockBytes: 4096 });
  await expect(open(withTrailer(file, changes))).rejects.toThrow(message);
});

test.each([[2 ** 31, /impossible length/], [100, /do not end where/]])(
  "a well-signed index with a block of %d bytes is refused",
  async (length, message) => {
    const file = await zfileOf(noise(1000));
    const index = file.subarray(-516, -512);
    index.writeUInt32LE(length);
    await expect(open(withTrailer(file, { indexChecksum: crc32c(index) }))).rejects.toThrow(message);
  },
);

test.each(["lz4", "zstd"])("a %s block that decompresses to another length is refused", async (algorithm) => {
  const file = await zfileOf(diskLike(1000), { algorithm });
  for (const plainBytes of [999, 1001]) {
    await expect(readRange(await open(withTrailer(file, { plainBytes })))).rejects.toThrow(/block 0/);
  }
});

describe("a layer in a tar archive", () => {
  async function archived(content, header = {}) {
    const pack = tar.pack();
    pack.entry({ name: "overlaybd.commit", ...header }, content);
    pack.finalize();
    return Buffer.concat(await Array.fromAsync(pack));
  }
  const unwrap = (bytes) => unwrapBlob(memorySource(bytes), "The layer");
  const plain = diskLike(10_240);

  test("opens behind a plain or a PAX header, compressed or not", async () => {
    for (const content of [plain, await zfileOf(plain)]) {
      for (const header of [{}, { pax: { size: String(content.length) } }]) {
        expect(await readRange(await unwrap(await archived(content, header)))).toEqual(plain);
      }
    }
  });

  test("does not read the archive's padding as its own", async () => {
    await expect(readRange(await unwrap(await archived(plain)), 10_000, 512)).rejects.toThrow(RangeError);
  });

  test("is refused if truncated, damaged or not a file", async () => {
    const archive = await archived(plain);
    await expect(unwrap(archive.subarray(0, 9000))).rejects.toThrow(/truncated/);
    await expect(unwrap(Buffer.from(archive).fill("1", 133, 134))).rejects.toThrow(/bad tar header/);
    await expect(unwrap(await archived("", { type: "directory" }))).rejects.toThrow(/not begin with a file/);
    await expect(unwrap(await archived(plain, { pax: { note: "x".repeat(70_000) } }))).rejects.toThrow(/limit/);
  });
});
