import { expect, test } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { digestOf, MiB, noise, readAt, startStorage, writeAt } from "./fixture.ts";

const SIZE = 16 * MiB;

/** Its first 4 MiB are an image's, the next 4 in a sealed layer, and the next 4 in the writable one. */
async function openFilledDisk() {
  const host = await startStorage();
  const flat = noise(SIZE).fill(0, 12 * MiB);
  const path = await host.storage.openDisk("vm", [await host.addLayer(SIZE, [0, flat.subarray(0, 4 * MiB)])], SIZE);
  await writeAt(path, 4 * MiB, flat.subarray(4 * MiB, 8 * MiB));
  await host.storage.sealDisk("vm", newLayerId());
  await writeAt(path, 7 * MiB, flat.subarray(7 * MiB, 12 * MiB));
  const expectContent = async () => expect(digestOf(await readAt(path, 0, SIZE))).toBe(digestOf(flat));
  return { host, storage: host.storage, path, flat, expectContent };
}

test("a trim frees what the guest names, but for what it has written since it was asked", async () => {
  const { storage, path, flat, expectContent } = await openFilledDisk();
  expect(await storage.measureDisk("vm", 1)).toEqual({ storedBytes: 12 * MiB, ownBytes: 8 * MiB });
  await storage.beginTrim("vm", "first");
  await writeAt(path, 5 * MiB + 512, flat.fill(7, 5 * MiB + 512, 5 * MiB + 1024).slice(5 * MiB + 512, 5 * MiB + 1024));
  await storage.sealDisk("vm", newLayerId());
  await writeAt(path, 9 * MiB, flat.fill(8, 9 * MiB, 10 * MiB).slice(9 * MiB, 10 * MiB));
  await storage.finishTrim("vm", "first", [{ offset: 3 * MiB, length: 8 * MiB }]);

  flat.fill(0, 3 * MiB, 5 * MiB).fill(0, 6 * MiB, 9 * MiB).fill(0, 10 * MiB, 11 * MiB);
  await expectContent();
  expect(await storage.measureDisk("vm", 1)).toEqual({ storedBytes: 6 * MiB, ownBytes: 3 * MiB });
});

test("a trim frees nothing if its list is faulty, or if writes may have gone unseen", async () => {
  const { host, storage, expectContent } = await openFilledDisk();
  const first = { offset: 0, length: 8192 };
  for (const [offset, length] of [[4096, 8192], [8192, 512], [8192, -4096], [8192, SIZE], ["8192", "4096"], [null]]) {
    await storage.beginTrim("vm", "faulty");
    await expect(storage.finishTrim("vm", "faulty", [first, { offset, length }])).rejects.toThrow("whole blocks");
  }
  await storage.beginTrim("vm", "earlier");
  await storage.beginTrim("vm", "later");
  await storage.finishTrim("vm", "earlier", [first]);
  await host.killDaemon();
  await storage.finishTrim("vm", "later", [first]);
  await expectContent();
});
