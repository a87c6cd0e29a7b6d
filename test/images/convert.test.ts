import { Buffer } from "node:buffer";
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { afterAll, beforeEach, expect, test } from "vitest";
import { openLocalImage } from "../../vmm/images/archive.ts";
import { diskOfImage } from "../../vmm/images/convert.ts";
import { OVERLAYBD_ANNOTATION } from "../../vmm/images/image.ts";
import { openRegistryImage } from "../../vmm/images/registry/pull.ts";
import { pushDisk } from "../../vmm/images/registry/push.ts";
import { digestOf } from "../../vmm/sys/bytes.ts";
import { run } from "../../vmm/sys/run.ts";
import { MiB, noise, startStorage } from "../storage/fixture.ts";
import { imageOf, json, layerOf, overlaybdLayer, tarOf, writeLayout } from "../support/image-fixtures.ts";
import { requirePassword, startRegistry } from "../support/registry.ts";

const registry = await startRegistry();
afterAll(() => registry.stop());
beforeEach(() => void (registry.intercept = undefined));

const DISK_BYTES = 64 * MiB;
const base = layerOf([{ path: "big", content: noise(8 * MiB) }]);
const top = (content) => layerOf([{ path: "top", content }]);
const addressOf = (repository, credentials?) => ({ origin: registry.url, repository, credentials, denyList: "none" });
const pull = (repository, credentials?) => openRegistryImage(addressOf(repository, credentials), "latest");

async function startWorkspace() {
  const started = await startStorage();
  const { layersDir, dataDir } = started;
  const authFile = `${dataDir}/config.json`;
  await started.reopen({ sources: { ...started.sources, authFile } });
  const { storage } = started;
  const scratchDir = await Deno.makeTempDir({ dir: dataDir });
  const nothing = () => {};
  const signal = new AbortController().signal;
  const workspace = { storage, layersDir, scratchDir, signal, hold: nothing, assertRoomFor: nothing, report: nothing };
  const chains = new Map();
  const cache = {
    has: (key) => Promise.resolve(chains.has(key)),
    ensure: async (key, make) => chains.get(key) ?? chains.set(key, await make()).get(key),
  };
  return {
    ...workspace,
    authFile,
    layerBytes: () => readdirSync(layersDir).reduce((sum, name) => sum + statSync(`${layersDir}/${name}`).size, 0),
    async convert(opening, sizeBytes = DISK_BYTES) {
      using image = await opening;
      return await diskOfImage(image, sizeBytes, cache, workspace);
    },
    async read({ stack, sizeBytes }, path) {
      const disk = await storage.openDisk(crypto.randomUUID().slice(0, 8), stack, sizeBytes);
      await run(["e2fsck", "-fn", disk]);
      return await run(["debugfs", "-R", `cat ${path}`, disk]);
    },
  };
}

test("a second image on the same base adds only its own layer", async () => {
  const host = await startWorkspace();
  await registry.push("one", imageOf([base, top("one")]));
  await registry.push("two", imageOf([base, top("two")]));
  const one = await host.convert(pull("one"), 16 * 1024 * MiB);
  const before = host.layerBytes();
  registry.bytesServed = 0;
  const two = await host.convert(pull("two"), 16 * 1024 * MiB);

  expect(two.stack.slice(0, -1)).toEqual(one.stack.slice(0, -1));
  expect(before).toBeLessThan(9 * MiB);
  expect(host.layerBytes() - before).toBeLessThan(0.1 * MiB);
  expect(registry.bytesServed).toBeLessThan(0.01 * MiB);
  expect([await host.read(one, "/top"), await host.read(two, "/top")]).toEqual(["one", "two"]);
  expect(readdirSync(host.scratchDir)).toEqual([]);
});

test("a download that breaks off is repeated, and a bad layer leaves no disk open", async () => {
  const host = await startWorkspace();
  await registry.push("flaky", imageOf([base, layerOf([{ path: "big/child" }])]));
  let breaks = 1;
  const broken = () => ReadableStream.from([base.blob.subarray(0, MiB)]);
  registry.intercept = (request, pass) =>
    request.url.includes(digestOf(base.blob)) && breaks-- > 0
      ? new Response(broken(), { headers: { "content-length": `${base.blob.length}` } })
      : pass();
  await expect(host.convert(pull("flaky"))).rejects.toThrow("Cannot unpack \"big/child\"");
  expect(await host.storage.holdings()).toEqual([]);
});

test("a layer may decompress to twice its disk's size, and a disk may have 1 TiB", async () => {
  const host = await startWorkspace();
  const bomb = layerOf([{ path: "zeros", content: Buffer.alloc(32 * MiB) }]);
  const open = () => openLocalImage(`oci:${writeLayout(`${host.scratchDir}/layout`, imageOf([bomb]))}`);
  await expect(host.convert(open(), 16 * MiB)).rejects.toThrow(`over the limit of ${32 * MiB} bytes`);
  const unusedCache = { has: () => Promise.reject(new Error("The conversion began")) };
  await expect(diskOfImage(await open(), 2 ** 40 + MiB, unusedCache, host)).rejects.toThrow("at most");
});

test("OCI layouts, their archives and docker save archives load", async () => {
  const host = await startWorkspace();
  const dir = host.scratchDir;
  writeLayout(`${dir}/layout`, imageOf([top("layout")]));
  await run(["tar", "-cf", `${dir}/layout.tar`, "-C", `${dir}/layout`, "."]);

  const plain = layerOf([{ path: "top", content: "saved" }], (tar) => tar);
  mkdirSync(`${dir}/save/again`, { recursive: true });
  writeFileSync(`${dir}/save/layer.tar`, plain.blob);
  symlinkSync("../layer.tar", `${dir}/save/again/layer.tar`);
  writeFileSync(`${dir}/save/config.json`, imageOf([plain, plain]).config);
  const saved = { Config: "config.json", Layers: ["layer.tar", "again/layer.tar"] };
  writeFileSync(`${dir}/save/manifest.json`, json(["a:1", "b:2"].map((tag) => ({ ...saved, RepoTags: [tag] }))));
  await run(["tar", "-cf", `${dir}/save.tar`, "-C", `${dir}/save`, "."]);

  const topOf = async (text) => host.read(await host.convert(openLocalImage(text)), "/top");
  expect(await topOf(`oci-archive:${dir}/layout.tar:latest`)).toBe("layout");
  expect(await topOf(`oci:${dir}/layout`)).toBe("layout");
  expect(await topOf(`docker-archive:${dir}/save.tar:b:2`)).toBe("saved");
  await expect(topOf(`docker-archive:${dir}/save.tar`)).rejects.toThrow("The names there: a:1, b:2");
  await expect(topOf(`oci:${dir}/absent`)).rejects.toMatchObject({ code: "not_found" });
  await expect(topOf(`oci-archive:${dir}/save.tar`)).rejects.toThrow("lacks index.json");
});

test("a pushed disk comes back without being downloaded, and can be pushed on", async () => {
  const host = await startWorkspace();
  await registry.push("source", imageOf([base, top("pushed")]));
  const credentials = { username: "ann", password: "secret" };
  registry.intercept = requirePassword(credentials.username, credentials.password);
  const settings = { env: { A: "b" }, user: "5", workdir: "/w" };
  const push = (disk, repository, login?) =>
    pushDisk(disk, settings, { address: addressOf(repository, login), tag: "latest" }, host);
  const disk = await host.convert(pull("source"));
  await expect(push(disk, "private/lazy")).rejects.toMatchObject({ code: "forbidden" });
  const digest = await push(disk, "private/lazy", credentials);

  registry.requests.length = 0;
  expect(await push(disk, "private/lazy", credentials)).toBe(digest);
  expect(registry.requests.filter((request) => request.includes("uploads"))).toEqual([]);

  registry.bytesServed = 0;
  Deno.writeFileSync(host.authFile, json({ auths: { [registry.host]: credentials } }));
  const opening = openRegistryImage({ ...addressOf("private/lazy"), authFile: host.authFile }, "latest");
  const lazy = await host.convert(opening);
  expect((await opening).settings).toEqual(settings);
  expect(registry.bytesServed).toBeLessThan(0.1 * MiB);
  expect(await host.read(lazy, "/top")).toBe("pushed");

  // A team's own password is never stored, so its image is downloaded.
  const copied = await host.convert(pull("private/lazy", credentials));
  for (const id of [...lazy.stack, ...copied.stack]) {
    expect(readFileSync(`${host.layersDir}/${id}`).includes(credentials.password)).toBe(false);
  }
  registry.requests.length = 0;
  expect(await host.read(copied, "/top")).toBe("pushed");
  expect(registry.requests).toEqual([]);

  await push(lazy, "onward");
  expect(await host.read(await host.convert(pull("onward")), "/top")).toBe("pushed");
  await expect(host.convert(pull("onward"), 2 * DISK_BYTES)).rejects.toThrow("keeps its size");

  const blobs = disk.stack.map((id) => readFileSync(`${host.layersDir}/${id}`));
  writeLayout(`${host.scratchDir}/layout`, imageOf(blobs.map(overlaybdLayer)));
  expect(await host.read(await host.convert(openLocalImage(`oci:${host.scratchDir}/layout`)), "/top")).toBe("pushed");
});

const annotated = (name, value) => ({ ...top("x"), annotations: { [OVERLAYBD_ANNOTATION + name]: value } });

test.each([
  ["mixes overlaybd layers", [overlaybdLayer(Buffer.alloc(9000)), top("x")]],
  ["Turbo OCI", [annotated("turbo-oci/target-digest", digestOf(""))]],
  ["other than ext4", [annotated("blob-fs-type", "xfs")]],
  ["not in overlaybd format", [overlaybdLayer(tarOf([{ path: "x" }]).fill("brood-stub\n", 0, 11))]],
])("an image is refused: %s", async (message, layers) => {
  const host = await startWorkspace();
  const layout = writeLayout(`${host.scratchDir}/layout`, imageOf(layers));
  await expect(host.convert(openLocalImage(`oci:${layout}`))).rejects.toThrow(message);
});
