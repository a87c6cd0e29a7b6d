import * as fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { openFileSource } from "../../vmm/layers/file-source.ts";
import { LayerWriter } from "../../vmm/layers/layer-writer.ts";
import { encodeSeal, readLayerIndex } from "../../vmm/layers/lsmt.ts";
import { Mappings, ZEROED } from "../../vmm/layers/mappings.ts";
import { mergeLayers } from "../../vmm/layers/merge.ts";
import { layerFromRawImage } from "../../vmm/layers/raw-image.ts";
import { StackReader } from "../../vmm/layers/stack-reader.ts";
import { digestOf, KiB, MiB, noise, writeAt } from "../storage/fixture.ts";

const dir = Deno.makeTempDirSync({ prefix: "brood-layers-" });
afterAll(() => Deno.remove(dir, { recursive: true }));
const newPath = () => `${dir}/${crypto.randomUUID()}`;

const sourceOf = (bytes) => ({
  sizeBytes: bytes.length,
  read(target, offset) {
    if (offset + target.length > bytes.length) throw new RangeError("Read past the end");
    target.set(bytes.subarray(offset, offset + target.length));
  },
  close() {},
});

async function layerOf(sizeBytes, parts) {
  const path = newPath();
  await using writer = await LayerWriter.create(path, sizeBytes);
  const extents = parts.map(([offset, bytes]) => ({ offset, length: bytes.length }));
  await writer.append(extents, await new Blob(parts.map(([, bytes]) => bytes)).bytes());
  await writer.finish();
  return await Deno.readFile(path);
}

async function contentOf(layers, sizeBytes, offset = 0) {
  const target = new Uint8Array(sizeBytes).fill(0xee);
  await (await StackReader.open(layers.map(sourceOf))).read(target, offset);
  return target;
}

const anyParts = fc
  .array(fc.tuple(fc.nat(24), fc.integer({ min: 1, max: 24 }), fc.option(fc.nat(), { freq: 3 })), { maxLength: 8 })
  .map((steps) => {
    let end = 0;
    return steps.map(([gap, sectors, seed]) => {
      end += (gap + sectors) * 512;
      return [end - sectors * 512, seed === null ? new Uint8Array(sectors * 512) : noise(sectors * 512, seed)];
    });
  });

test("a stack of layers of any sizes reads as a flat file would, and so does one with any run merged", async () => {
  const SIZE = 200 * KiB;
  const anyStack = fc.array(anyParts, { minLength: 1, maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(anyStack, fc.nat(), fc.nat(), fc.nat(SIZE - 1), async (stack, a, b, offset) => {
      const flat = new Uint8Array(SIZE);
      for (const [offset, bytes] of stack.flat()) flat.set(bytes, offset);
      const endOf = (parts) => Math.max(0, ...parts.map(([offset, bytes]) => offset + bytes.length));
      const layers = await Promise.all(stack.map((parts) => layerOf(endOf(parts), parts)));
      expect(digestOf(await contentOf(layers, SIZE))).toBe(digestOf(flat));

      const [first, last] = [a % layers.length, b % layers.length].sort();
      const merged = newPath();
      await mergeLayers(await StackReader.open(layers.slice(first, last + 1).map(sourceOf)), merged);
      layers.splice(first, last + 1 - first, await Deno.readFile(merged));
      expect(digestOf(await contentOf(layers, SIZE - offset, offset))).toBe(digestOf(flat.subarray(offset)));
    }),
    { seed: 1, numRuns: 100 },
  );
});

test("a layer has the bytes that overlaybd's specification asks for", async () => {
  const far = 2 ** 40 - 9 * MiB;
  const layer = await layerOf(2 ** 40, [[4096, new Uint8Array(8192)], [far, noise(9 * MiB)]]);
  const view = new DataView(layer.buffer);
  const trailer = layer.length - 4096;
  for (const [at, flags] of [[0, 0b111], [trailer, 0b110]]) {
    expect(layer.subarray(at, at + 24).toHex()).toBe("4c534d5400010200657e63d29444084ca2d2c8ec4fcfae8a");
    expect([view.getUint32(at + 24, true), view.getUint32(at + 28, true), layer[at + 132]]).toEqual([390, flags, 1]);
  }
  const [indexAt, count, size] = [32, 40, 48].map((at) => Number(view.getBigUint64(trailer + at, true)));
  expect([indexAt, size]).toEqual([4096 + 9 * MiB, 2 ** 40]);
  const entries = Array.from({ length: count }, (_, row) => {
    const [low, high] = [0, 8].map((at) => view.getBigUint64(indexAt + 16 * row + at, true));
    return [BigInt.asUintN(50, low), low >> 50n, BigInt.asUintN(55, high), high >> 55n].map(Number);
  });
  expect(entries).toEqual([[8, 16, 8, 1], [far / 512, 16376, 8, 0], [far / 512 + 16376, 2056, 16384, 0]]);
  // Released layers carry this checksum, so how it is computed must never change.
  expect(new TextDecoder().decode(layer.subarray(trailer + 134, trailer + 160))).toBe("brood index crc32 5ba1be55");
});

test("a raw image loses its holes and zeros, and nothing else", async () => {
  const [raw, path] = [newPath(), newPath()];
  await Deno.writeFile(raw, new Uint8Array(MiB));
  await Deno.truncate(raw, 16 * MiB);
  await writeAt(raw, 5 * MiB, noise(3 * MiB));
  await layerFromRawImage(raw, path);
  const source = openFileSource(path);
  expect((await readLayerIndex(source, "raw")).mappings.count).toBe(1);
  source.close();
  expect(digestOf(await contentOf([await Deno.readFile(path)], 16 * MiB))).toBe(digestOf(await Deno.readFile(raw)));
});

describe("a damaged layer", () => {
  const parts = [[0, noise(4096, 1)], [8192, new Uint8Array(4096)], [16384, noise(8192, 2)]];
  const INDEX_AT = 4096 + 12288;

  test("is refused wherever it is cut", async () => {
    const layer = await layerOf(32 * KiB, parts);
    for (let length = 0; length < layer.length; length += 64) {
      await expect(contentOf([layer.subarray(0, length)], 32 * KiB)).rejects.toMatchObject({ code: "damaged" });
    }
  });

  test("gives an error or the right bytes, whichever bit of its header, index, checksums or trailer is flipped", async () => {
    const layer = await layerOf(32 * KiB, parts);
    const right = digestOf(await contentOf([layer], 32 * KiB));
    for (const [start, length] of [[0, 180], [INDEX_AT, 64], [INDEX_AT + 4096, 16], [layer.length - 4096, 180]]) {
      for (let bit = 8 * start; bit < 8 * (start + length); bit++) {
        const damaged = layer.with(bit >> 3, layer[bit >> 3] ^ 1 << bit % 8);
        expect([right, "damaged"]).toContain(await contentOf([damaged], 32 * KiB).then(digestOf, ({ code }) => code));
      }
    }
  });

  test("fails the reads that meet a flipped bit of its data, and no read gives a wrong byte", async () => {
    const anyRange = fc.tuple(fc.nat(100 * KiB), fc.nat(16 * KiB));
    await fc.assert(
      fc.asyncProperty(anyParts, fc.nat(), anyRange, async (parts, bit, [offset, length]) => {
        const dataBytes = parts.reduce((sum, [, bytes]) => sum + (bytes.some(Boolean) ? bytes.length : 0), 0);
        fc.pre(dataBytes > 0);
        const layer = await layerOf(200 * KiB, parts);
        const at = 4096 + (bit >> 3) % dataBytes;
        const damaged = layer.with(at, layer[at] ^ 1 << bit % 8);
        const message = new RegExp(`number 1 is damaged: the block at byte ${at - at % 4096} `);
        await expect(contentOf([damaged], 200 * KiB)).rejects.toThrow(message);
        const outcome = await contentOf([damaged], length, offset).then(digestOf, ({ code }) => code);
        expect([digestOf(await contentOf([layer], length, offset)), "damaged"]).toContain(outcome);
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test("is still checked when one copy of its tag is gone", async () => {
    const layer = await layerOf(32 * KiB, parts);
    layer[5000] ^= 1;
    for (const at of [134, layer.length - 4096 + 134]) {
      await expect(contentOf([layer.slice().fill(0, at, at + 256)], 32 * KiB)).rejects.toThrow(/fails its checksum/);
    }
  });

  test.each([
    ["overlap", [[0, 1024, 4096], [512, 1024, ZEROED]], /out of order/],
    ["point into the header", [[0, 512, 512]], /outside its data/],
    ["point past the data", [[0, 1024, 7680]], /outside its data/],
    ["lie beyond the largest image", [[2 ** 40, 2 ** 40 + 512, 4096]], /out of order/],
  ])("is refused, even with a good checksum, if its entries %s", async (_, rows, message) => {
    const mappings = new Mappings();
    for (const row of rows) mappings.push(...row);
    const { header, tail } = encodeSeal({ sizeBytes: MiB, mappings }, 8192, Uint32Array.of(0));
    await expect(contentOf([await new Blob([header, noise(4096), tail]).bytes()], 512)).rejects.toThrow(message);
  });

  test("is refused unread if it claims a huge index", async () => {
    const layer = await layerOf(32 * KiB, parts);
    new DataView(layer.buffer).setBigUint64(layer.length - 4096 + 40, 2n ** 22n + 1n, true);
    await expect(contentOf([layer], 512)).rejects.toThrow(/4194305 entries/);
  });

  test("is refused unread if it claims a huge image", async () => {
    const layer = await layerOf(32 * KiB, parts);
    new DataView(layer.buffer).setBigUint64(layer.length - 4096 + 48, 2n ** 40n + 512n, true);
    await expect(contentOf([layer], 512)).rejects.toThrow(/1099511628288 bytes/);
  });
});

describe("the writer", () => {
  test.each([[100, 512], [0, 512], [4096, 100], [MiB, 512]])(
    "refuses %i + %i, and then to finish",
    async (offset, length) => {
      const path = newPath();
      {
        await using writer = await LayerWriter.create(path, MiB);
        await writer.append([{ offset: 0, length: 512 }], noise(512));
        await expect(writer.append([{ offset, length }], noise(length))).rejects.toThrow(RangeError);
        await expect(writer.finish()).rejects.toThrow(/failed/);
      }
      await expect(Deno.stat(path)).rejects.toThrow(Deno.errors.NotFound);
    },
  );
});
