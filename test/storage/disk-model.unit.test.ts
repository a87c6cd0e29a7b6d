import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { BlockTable } from "../../vmm/layers/block-table.ts";
import { SpaceReserve } from "../../vmm/layers/disk-space.ts";
import { openFileSource } from "../../vmm/layers/file-source.ts";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { openSealedLayer } from "../../vmm/layers/sealed-layer.ts";
import { SharedStacks } from "../../vmm/layers/shared-stacks.ts";
import { WriteBehind } from "../../vmm/layers/write-behind.ts";
import { LayerFiles } from "../../vmm/storage/daemon/layer-files.ts";
import { RecordedDisk } from "../../vmm/storage/daemon/recorded-disk.ts";
import { digestOf, KiB, MiB, noise, until } from "./fixture.ts";

/** The daemon's parts without the daemon. With `isRemote`, every read of a sealed layer has to wait. */
function openRig(sizeBytes, isRemote) {
  const dir = Deno.makeTempDirSync({ dir: "/dev/shm" });
  const dirs = {
    layersDir: `${dir}/layers`,
    writableDir: `${dir}/writable`,
    tablesDir: `${dir}/tables`,
    spillsDir: `${dir}/spills`,
  };
  for (const path of Object.values(dirs)) Deno.mkdirSync(path);
  let openSources = 0;
  const stacks = new SharedStacks((id) => {
    const source = openFileSource(`${dirs.layersDir}/${id}`);
    openSources++;
    return openSealedLayer({
      ...source,
      read: isRemote ? (target, offset) => Promise.resolve().then(() => source.read(target, offset)) : source.read,
      close: () => (openSources--, source.close()),
    }, id);
  });
  const files = new LayerFiles({ ...dirs, number: 0 }, new SpaceReserve(dir, 0));
  let saved = { name: "disk", stack: [], openedWith: [], sizeBytes, writable: newLayerId() };
  const open = () => new RecordedDisk(saved, stacks, files, (record) => saved = record);
  const rig = {
    disk: open(),
    async read(offset = 0, length = sizeBytes) {
      const bytes = new Uint8Array(length).fill(0xee);
      await rig.disk.device.read(bytes, offset);
      return bytes;
    },
    async compact(run) {
      const merged = newLayerId();
      using stack = stacks.acquire(run);
      await files.merge(stack, merged);
      await rig.disk.substitute(run, merged);
    },
    async reopen() {
      await rig.disk.device.close();
      rig.disk = open();
    },
    async [Symbol.asyncDispose]() {
      await rig.disk.close();
      await until(() => expect(openSources).toBe(0));
      await Deno.remove(dir, { recursive: true });
    },
  };
  return rig;
}

// Across the first boundary between chunks of the block table, and ending in part of a block.
const START = 4 * MiB - 64 * KiB;
const SIZE = 4 * MiB + 65 * KiB;
const anyRange = fc.tuple(fc.constantFrom(1, 512, 4096), fc.nat(SIZE - START - 1), fc.nat(48 * KiB)).map(
  ([unit, at, length]) => {
    const offset = START + at - at % unit;
    return { offset, length: Math.min(length - length % unit + unit, SIZE - offset) };
  },
);
const anyStep = fc.oneof(
  { weight: 5, arbitrary: fc.record({ write: anyRange, seed: fc.nat() }) },
  { weight: 2, arbitrary: fc.record({ discard: anyRange }) },
  { weight: 2, arbitrary: fc.record({ read: anyRange }) },
  { weight: 2, arbitrary: fc.record({ seal: fc.constantFrom("prepared", "at once") }) },
  { weight: 1, arbitrary: fc.record({ compact: fc.tuple(fc.nat(3), fc.nat(4)) }) },
  { weight: 1, arbitrary: fc.constant({ reopen: true }) },
);

test("a disk behaves as a flat file through writes, discards, seals, compactions and restarts", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(anyStep, { maxLength: 60, size: "max" }), fc.boolean(), async (steps, isRemote) => {
      await using rig = openRig(SIZE, isRemote);
      const flat = new Uint8Array(SIZE);
      const check = async ({ offset, length }) =>
        expect(digestOf(await rig.read(offset, length))).toBe(digestOf(flat.subarray(offset, offset + length)));
      for (const { write, seed, discard, read, seal, compact, reopen } of steps) {
        if (write) {
          const data = noise(write.length, seed);
          flat.set(data, write.offset);
          const writing = rig.disk.device.write(data, write.offset);
          data.fill(0xdd);
          await writing;
        }
        if (discard) {
          flat.fill(0, discard.offset, discard.offset + discard.length);
          await rig.disk.device.discard(discard.offset, discard.length);
        }
        if (read) await check(read);
        if (seal === "prepared") await rig.disk.prepareSeal();
        if (seal) rig.disk.seal(newLayerId());
        if (compact) await rig.compact(rig.disk.record.stack.slice(compact[0], compact[0] + compact[1]));
        if (reopen) await rig.reopen();
      }
      await check({ offset: START, length: SIZE - START });
      rig.disk.seal(newLayerId());
      await check({ offset: START, length: SIZE - START });
    }),
    { seed: 2, numRuns: 200 },
  );
});

test("writes to parts of one block, which all wait for the rest of it, lose none of each other", async () => {
  await using rig = openRig(8192, true);
  const flat = noise(8192);
  await rig.disk.device.write(flat, 0);
  rig.disk.seal(newLayerId());
  const writes = [0, 512, 1024, 4096].map((offset) => {
    flat.set(noise(512, offset + 1), offset);
    return rig.disk.device.write(noise(512, offset + 1), offset);
  });
  await writes[0];
  rig.disk.seal(newLayerId());
  await Promise.all(writes);
  expect(digestOf(await rig.read())).toBe(digestOf(flat));
});

test("discarding all of the largest disk records only what it hides", async () => {
  await using rig = openRig(2 ** 40, false);
  await rig.disk.device.write(noise(4096), 2 ** 39);
  rig.disk.seal(newLayerId());
  await rig.disk.device.discard(0, 2 ** 40);
  rig.disk.seal(newLayerId());
  const { mappings } = (await rig.disk.device.sealed.load()).index;
  expect([mappings.count, mappings.offsets[0], mappings.end]).toEqual([1, 2 ** 39, 2 ** 39 + 4096]);
  expect(mappings.dataExtents()).toEqual([]);
});

test("a block table refuses a change that would make the sealed index too large, also after a restart", () => {
  const path = Deno.makeTempFileSync();
  onTestFinished(() => Deno.remove(path));
  for (let life = 0; life < 2; life++) {
    const table = new BlockTable(path, 2);
    table.set(0, Uint32Array.of(1, 2, 0, 7));
    table.set(4, Uint32Array.of(8));
    expect(() => table.set(2, Uint32Array.of(5))).toThrow(/scattered/);
    expect(table.get(2)).toBe(0);
    table.close();
  }
});

test("a writer that outruns the host's disk is made to wait, and a failed write-back is remembered", async () => {
  const writeBack = Promise.withResolvers();
  const writeBehind = new WriteBehind({ writeBack: () => writeBack.promise });
  const results = Array.from({ length: 6 }, () => writeBehind.wrote(16 * MiB));
  expect(results.map(Boolean)).toEqual([false, false, false, false, false, true]);
  writeBack.resolve(false);
  await results.at(-1);
  expect(writeBehind.hasLostData).toBe(true);
});
