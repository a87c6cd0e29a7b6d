import { expect, onTestFinished, test } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { writeStub } from "../../vmm/remote/stub.ts";
import { digestOf as blobDigestOf } from "../../vmm/sys/bytes.ts";
import { digestOf, KiB, MiB, noise, readAt, startStorage, until, writeAt } from "./fixture.ts";

const SIZE = 16 * MiB;
const CONTENT = noise(SIZE);

/** Adds a layer that lives in a registry, whose answers the test can hold back or refuse. */
async function addRemoteLayer(host) {
  const blob = await Deno.readFile(`${host.layersDir}/${await host.addLayer(SIZE, [0, CONTENT])}`);
  const registry = { gate: undefined, isDown: false };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const [first, last] = request.headers.get("range").match(/\d+/g).map(Number);
    await registry.gate?.promise;
    if (registry.isDown) return new Response(null, { status: 503 });
    const headers = { "content-range": `bytes ${first}-${last}/${blob.length}` };
    return new Response(blob.subarray(first, last + 1), { status: 206, headers });
  });
  onTestFinished(() => (registry.gate?.resolve(), server.shutdown()));
  const id = newLayerId();
  const origin = `http://127.0.0.1:${server.addr.port}`;
  const locator = { origin, repository: "a", digest: blobDigestOf(blob), sizeBytes: blob.length, denyList: "none" };
  await writeStub(`${host.layersDir}/${id}`, locator);
  return { id, registry };
}

test("requests that wait for a registry stall nobody else, and outlive the daemon", async () => {
  const host = await startStorage();
  const { id, registry } = await addRemoteLayer(host);
  const disk = await host.storage.openDisk("slow", [id], SIZE);
  const image = await host.storage.openImage("slow", [id], SIZE);
  registry.gate = Promise.withResolvers();
  const reading = readAt(image, 6 * MiB, 4 * KiB);
  const writing = writeAt(disk, 10 * MiB + 100, noise(100, "part of a block"));
  await until(() => expect([...Deno.readDirSync(host.files.requestsDir)].length).toBeGreaterThan(2));

  for (let life = 0; life < 2; life++) {
    const other = await host.storage.openDisk("other", [], MiB);
    await writeAt(other, 0, noise(MiB, life));
    expect(digestOf(await Deno.readFile(other))).toBe(digestOf(noise(MiB, life)));
    await host.killDaemon();
  }
  registry.gate.resolve();
  expect(await reading).toEqual(CONTENT.slice(6 * MiB, 6 * MiB + 4 * KiB));
  await writing;
  const expected = CONTENT.slice(10 * MiB, 10 * MiB + 4 * KiB);
  expected.set(noise(100, "part of a block"), 100);
  expect(await readAt(disk, 10 * MiB, 4 * KiB)).toEqual(expected);
  await until(() => expect([...Deno.readDirSync(host.files.requestsDir)]).toHaveLength(1));
});

test("an outage gives I/O errors until it is over, also to a daemon that started during it", async () => {
  const host = await startStorage();
  await host.reopen({ sources: { ...host.sources, retryMs: 2000 } });
  const { id, registry } = await addRemoteLayer(host);
  const disk = await host.storage.openDisk("vm", [id], SIZE);
  registry.isDown = true;
  await host.reopen({ sources: { ...host.sources, cacheDir: `${host.dataDir}/empty-cache`, retryMs: 2000 } });
  await expect(readAt(disk, 8 * MiB, 4 * KiB)).rejects.toThrow(/Input\/output error/);
  registry.isDown = false;
  expect(await until(() => readAt(disk, 8 * MiB, 4 * KiB))).toEqual(CONTENT.slice(8 * MiB, 8 * MiB + 4 * KiB));
});
