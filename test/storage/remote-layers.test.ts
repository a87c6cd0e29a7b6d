import { globSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { writeStub } from "../../vmm/remote/stub.ts";
import { digestOf as blobDigestOf } from "../../vmm/sys/bytes.ts";
import { cachedBytesOf, digestOf, flipBit, KiB, MiB, noise, readAt, startStorage, until, writeAt } from "./fixture.ts";

const SIZE = 16 * MiB;
const CONTENT = noise(SIZE);

/** Adds a layer that lives in a registry, whose answers the test can hold back or refuse. */
async function addRemoteLayer(host) {
  const blob = await Deno.readFile(`${host.layersDir}/${await host.addLayer(SIZE, [0, CONTENT])}`);
  const registry = { gate: undefined, isDown: false, requests: 0 };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const [first, last] = request.headers.get("range").match(/\d+/g).map(Number);
    registry.requests++;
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

test("what one daemon has fetched the others read from its cache, unless it is torn there", async () => {
  const host = await startStorage({ daemons: 3 });
  const { id, registry } = await addRemoteLayer(host);
  const readAs = async (owner) => readAt(await host.storage.openDisk(owner, [id], SIZE), 6 * MiB, MiB);
  const expected = digestOf(CONTENT.subarray(6 * MiB, 7 * MiB));
  expect(digestOf(await readAs("first"))).toBe(expected);
  const chunks = () => globSync(`${host.sources.cacheDir}/v1_*`);
  await until(() => expect(globSync(`${host.sources.cacheDir}/links/*`)).toHaveLength(Math.max(11, chunks().length)));
  const requests = registry.requests;
  expect(digestOf(await readAs("second"))).toBe(expected);
  expect(registry.requests).toBe(requests);

  for (const path of chunks()) await flipBit(path, 100);
  expect(digestOf(await readAs("third"))).toBe(expected);
  expect(registry.requests).toBeGreaterThan(requests);
});

test("a prefetch keeps few reads waiting at a time, and what it reads is remembered through a restart", async () => {
  const host = await startStorage();
  const { id, registry } = await addRemoteLayer(host);
  const resume = async (owner) => host.storage.openImage(owner, [id, await host.addLayer(SIZE, [0, noise(512)])], SIZE);
  const first = await resume("first");
  for (let step = 40; step > 0; step--) await readAt(first, step * 256 * KiB, 4 * KiB);
  const touchedBytes = await cachedBytesOf(first);
  await host.storage.release("first");
  await until(() => Deno.stat(`${host.layersDir}/${id}.working-set`));

  await host.reopen({ sources: { ...host.sources, cacheDir: `${host.dataDir}/empty-cache` } });
  await host.storage.openDisk("keeps the index", [id], SIZE);
  registry.gate = Promise.withResolvers();
  const second = await resume("second");
  const waitingReads = () => [...Deno.readDirSync(host.files.requestsDir)].length - 1;
  await until(() => expect(waitingReads()).toBeGreaterThanOrEqual(8));
  await delay(300);
  expect(waitingReads()).toBe(8);
  registry.gate.resolve();
  await until(async () => expect(await cachedBytesOf(second)).toBe(touchedBytes));
});
