import { expect, test } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { uploadLayer } from "../../vmm/remote/stored-layers.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { startS3Server, WEED } from "../remote/s3-server.ts";
import { digestOf, flipBit, KiB, MiB, noise, readAt, startStorage, until, writeAt } from "./fixture.ts";

const CONTENT = noise(MiB);
const HEADER_BYTES = 4096;

test("a flipped bit in a sealed disk fails the reads of its block alone, and is named", async () => {
  const host = await startStorage();
  const { storage, layersDir } = host;
  const disk = await storage.openDisk("vm", [], MiB);
  await writeAt(disk, 0, CONTENT.subarray(0, 512 * KiB));
  // The checksums of the first half go with this daemon.
  await host.killDaemon();
  await writeAt(disk, 512 * KiB, CONTENT.subarray(512 * KiB));
  const [id] = await storage.sealDisk("vm", newLayerId());
  expect(await storage.checkLayer(id)).toEqual({ state: "sound" });
  expect(await storage.damageIn([id])).toBeUndefined();

  for (const offset of [64 * KiB, 640 * KiB]) await flipBit(`${layersDir}/${id}`, HEADER_BYTES + offset + 7);
  for (const path of [disk, await storage.openImage("vm", [id], MiB)]) {
    for (const offset of [64 * KiB, 640 * KiB]) await expect(readAt(path, offset, 512)).rejects.toThrow(/Input.output/);
    expect(await readAt(path, 68 * KiB, 4 * KiB)).toEqual(CONTENT.slice(68 * KiB, 72 * KiB));
  }
  const detail = `Layer ${id} is damaged: the block at byte ${HEADER_BYTES + 64 * KiB} fails its checksum`;
  expect(await storage.damageIn([id])).toMatch(`Layer ${id} is damaged`);
  expect(await storage.checkLayer(id)).toEqual({ state: "damaged", detail });
  await expect(storage.merge([id], newLayerId())).rejects.toMatchObject({ code: "damaged" });
});

test("a layer that is cut short starts nothing, though its index is cached or another VM has it open", async () => {
  const { storage, addLayer, layersDir } = await startStorage();
  const [cached, open] = [await addLayer(MiB, [0, CONTENT]), await addLayer(MiB, [0, CONTENT])];
  await storage.openDisk("earlier", [cached], MiB);
  await storage.release("earlier");
  await storage.openDisk("running", [open], MiB);
  for (const id of [cached, open]) {
    await Deno.truncate(`${layersDir}/${id}`, MiB);
    const refusal = { code: "damaged", message: expect.stringMatching(`Layer ${id} .* cut short`) };
    await expect(storage.openDisk("vm", [id], MiB)).rejects.toMatchObject(refusal);
    await expect(storage.openImage("vm", [id], MiB)).rejects.toMatchObject(refusal);
  }
});

test("a check tells a missing layer, and one from before there were checksums", async () => {
  const { storage, layersDir } = await startStorage();
  const [missing, old] = [newLayerId(), newLayerId()];
  await Deno.copyFile(packageFile("test/released/layer-v1.lsmt"), `${layersDir}/${old}`);
  expect(await storage.checkLayer(old)).toEqual({ state: "no_checksums" });
  expect(await storage.checkLayer(missing)).toEqual({ state: "damaged", detail: expect.stringMatching(/is missing/) });
});

test.skipIf(!WEED)("damage is mended from the object store, and a guest notices nothing", async () => {
  await using s3 = await startS3Server("127.0.0.1");
  const host = await startStorage();
  const storage = await host.reopen({ sources: { ...host.sources, store: s3.options } });
  const pathOf = (id) => `${host.layersDir}/${id}`;
  const flip = (id) => flipBit(pathOf(id), 100 * KiB);
  async function addUploaded(before = () => {}) {
    const id = await host.addLayer(MiB, [0, CONTENT]);
    await before(id);
    await uploadLayer(s3.store, host.layersDir, id);
    return [id, digestOf(await Deno.readFile(pathOf(id)))];
  }

  const flipIndex = (id) => flipBit(pathOf(id), HEADER_BYTES + MiB);
  for (const harm of [flip, flipIndex, (id) => Deno.truncate(pathOf(id), 100 * KiB)]) {
    const [id, whole] = await addUploaded();
    await harm(id);
    expect(digestOf(await Deno.readFile(await storage.openDisk(id, [id], MiB)))).toBe(digestOf(CONTENT));
    await until(async () => expect(digestOf(await Deno.readFile(pathOf(id)))).toBe(whole));
  }

  const [unread, whole] = await addUploaded();
  await flip(unread);
  expect(await storage.checkLayer(unread)).toMatchObject({ state: "mended" });
  expect(digestOf(await Deno.readFile(pathOf(unread)))).toBe(whole);

  const [damagedInBoth] = await addUploaded(flip);
  expect(await storage.checkLayer(damagedInBoth)).toMatchObject({ state: "damaged" });
  await expect(Deno.readFile(await storage.openDisk("vm", [damagedInBoth], MiB))).rejects.toThrow(/Input.output/);
});
