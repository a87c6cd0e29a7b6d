import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { startOfRun } from "../../vmm/snapshots/compactor.ts";
import { LayerStore } from "../../vmm/snapshots/layer-store.ts";
import { imageManifest, parseManifest } from "../../vmm/snapshots/manifest.ts";
import { namesIn } from "../../vmm/sys/files.ts";

test("collection spares what is recorded, what is held, and what was held at any moment meanwhile", async () => {
  const store = new LayerStore(await Deno.makeTempDir(), 0);
  onTestFinished(() => Deno.remove(store.dir, { recursive: true }));
  const [recorded, held, published, heldLate, garbage] = Array.from({ length: 5 }, newLayerId);
  const spared = [recorded, held, `${held}.new`, published, heldLate, "README"];
  for (const name of [...spared, garbage]) await Deno.writeTextFile(`${store.dir}/${name}`, "x");
  using _held = store.hold([held]);
  const publishing = store.hold([published]);

  const { layersRemoved } = await store.collect(() => {
    // Both commit just after the database was read.
    publishing[Symbol.dispose]();
    store.hold([heldLate])[Symbol.dispose]();
    return Promise.resolve([recorded]);
  });
  expect(layersRemoved).toBe(1);
  expect((await namesIn(store.dir)).sort()).toEqual(spared.sort());
});

test("a sync reaches each layer and their directory, and a layer's failure is not forgotten", async () => {
  const store = new LayerStore(await Deno.makeTempDir(), 0);
  onTestFinished(() => Deno.remove(store.dir, { recursive: true }));
  const [good, bad] = [newLayerId(), newLayerId()];
  for (const id of [good, bad]) await Deno.writeTextFile(store.path(id), "x");
  const synced = new Set();
  using sync = vi.spyOn(Deno.FsFile.prototype, "sync").mockImplementation(function() {
    synced.add(this.statSync().ino);
    return Promise.resolve();
  });
  await store.sync([good]);
  expect(synced).toEqual(new Set([store.dir, store.path(good)].map((path) => Deno.statSync(path).ino)));

  sync.mockRejectedValue(new Error("lost"));
  await expect(store.sync([bad])).rejects.toThrow("lost");
  sync.mockResolvedValue();
  await expect(store.sync([bad])).rejects.toThrow("lost");
});

test("device state that is damaged or missing is named, or mended from the object store", async () => {
  const dir = await Deno.makeTempDir();
  onTestFinished(() => Deno.remove(dir, { recursive: true }));
  const state = Uint8Array.of(1, 2, 3);
  const [alone, inCluster] = [new LayerStore(dir, 0), new LayerStore(dir, 0, () => Promise.resolve(state))];
  const saved = await alone.writeDeviceState(newLayerId(), state);
  const path = alone.path(saved.deviceState);
  expect(await alone.checkDeviceState(saved)).toEqual({ state: "sound" });
  expect(await alone.checkDeviceState({ deviceState: saved.deviceState })).toEqual({ state: "no_checksums" });

  for (
    const harm of [() => Deno.writeFile(path, state.with(1, 0)), () => Deno.truncate(path, 2), () => Deno.remove(path)]
  ) {
    await harm();
    const message = expect.stringContaining(saved.deviceState);
    await expect(alone.readDeviceState(saved)).rejects.toMatchObject({ code: "damaged", message });
    expect(await alone.checkDeviceState(saved)).toEqual({ state: "damaged", detail: message });
    expect(await inCluster.readDeviceState(saved)).toEqual(state);
    expect(await alone.readDeviceState(saved)).toEqual(state);
  }
  await Deno.remove(path);
  await expect(alone.sync([saved.deviceState])).rejects.toMatchObject({ code: "damaged" });
});

test("merging keeps a stack shallow without rewriting a large layer again and again", async () => {
  await fc.assert(
    fc.property(fc.array(fc.integer({ min: 1, max: 1000 }), { minLength: 200, maxLength: 200 }), (additions) => {
      let sizes = [10 ** 9];
      for (const size of additions) {
        if (sizes.push(size) < 8) continue;
        const start = startOfRun(sizes);
        sizes = [...sizes.slice(0, start), sizes.slice(start).reduce((a, b) => a + b)];
        expect(sizes.length).toBeLessThan(8);
      }
      expect(sizes[0]).toBe(10 ** 9);
    }),
    { seed: 1, numRuns: 20 },
  );
});

test("a damaged manifest is refused, never half read", async () => {
  const good = imageManifest(
    { vcpus: 1, memoryMiB: 128 },
    { layers: [newLayerId()], sizeBytes: 4096 },
    { user: "u", env: {} },
  );
  expect(parseManifest(JSON.parse(JSON.stringify(good)))).toEqual(good);
  expect(() => parseManifest({ ...good, disk: { ...good.disk, layers: ["../../etc/shadow"] } })).toThrow(/damaged/);
  await fc.assert(
    fc.property(fc.constantFrom("version", "shape", "disk", "defaults", "memory"), fc.jsonValue(), (field, junk) => {
      fc.pre(junk !== 1);
      expect(() => parseManifest({ ...good, [field]: junk })).toThrow(
        expect.objectContaining({ code: "incompatible" }),
      );
    }),
    { seed: 1 },
  );
});
