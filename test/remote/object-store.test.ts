import { ListMultipartUploadsCommand } from "@aws-sdk/client-s3";
import { setDefaultCACertificates } from "node:tls";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { openLayerSources } from "../../vmm/remote/layer-sources.ts";
import { ObjectStore } from "../../vmm/remote/object-store.ts";
import { readStoredFile, uploadLayer } from "../../vmm/remote/stored-layers.ts";
import { issueCertificate } from "../support/internet-certificates.ts";
import { directoryBytes, diskLike, noise, readRange, scratchDir, zfileOf } from "./bytes.ts";
import { startS3Server, WEED } from "./s3-server.ts";

const MiB = 2 ** 20;
const TLS_PORT = 18343;

describe.skipIf(!WEED)("with a real S3 server", () => {
  const undo = new AsyncDisposableStack();
  let s3;
  beforeAll(async () => {
    // Not under /tmp, which the server does not share.
    const dir = undo.adopt(
      await Deno.makeTempDir({ dir: "/run/brood" }),
      (dir) => Deno.remove(dir, { recursive: true }),
    );
    const { caFile, certFile, keyFile } = await issueCertificate(dir, ["localhost"]);
    setDefaultCACertificates([await Deno.readTextFile(caFile)]);
    const tls = { "s3.port.https": TLS_PORT, "s3.cert.file": certFile, "s3.key.file": keyFile };
    s3 = undo.use(await startS3Server("127.0.0.1", [], tls));
  });
  afterAll(() => undo.disposeAsync());

  async function uploaded(content) {
    const [dir, id] = [scratchDir(), newLayerId()];
    await Deno.writeFile(`${dir}/${id}`, content);
    return { id, sizeBytes: await uploadLayer(s3.store, dir, id) };
  }

  /** What a node that has no layer of its own sees. */
  function coldNode(changes = {}) {
    const cacheDir = scratchDir();
    const sources = openLayerSources(scratchDir(), { cacheDir, cacheBytes: 64 * MiB, store: s3.options, ...changes });
    onTestFinished(() => sources.close());
    return { sources, cacheDir };
  }

  test("a layer of several parts is compressed, and read back through a cache far smaller", async () => {
    const content = diskLike(60 * MiB);
    const { id, sizeBytes } = await uploaded(content);
    expect(sizeBytes).toBeGreaterThan(16 * MiB);
    expect(sizeBytes).toBeLessThan(30 * MiB);
    const { sources, cacheDir } = coldNode({ cacheBytes: 2 * MiB });
    const layer = await sources.open(id);
    for (let at = 0; at < content.length; at += MiB) {
      expect((await readRange(layer, at, MiB)).equals(content.subarray(at, at + MiB))).toBe(true);
      expect(directoryBytes(cacheDir)).toBeLessThanOrEqual(2 * MiB);
    }
  });

  test("large, small and empty objects travel over TLS, on connections that are reused", async () => {
    const store = new ObjectStore({ ...s3.options, endpoint: `https://localhost:${TLS_PORT}` });
    onTestFinished(() => store.close());
    for (const length of [17 * MiB, 0, 100, 0, 3 * MiB]) {
      const content = noise(length);
      await store.put("secure", [content.subarray(0, 9 * MiB), content.subarray(9 * MiB)]);
      const object = await store.find("secure");
      expect(object.sizeBytes).toBe(length);
      if (length > 0) expect(content.equals(await object.fetchRange(0, length))).toBe(true);
    }
  });

  test("only what is read is fetched", async () => {
    const content = noise(7 * MiB);
    const { sources, cacheDir } = coldNode();
    const layer = await sources.open((await uploaded(content)).id);
    expect(await readRange(layer, 3 * MiB, 4096)).toEqual(content.subarray(3 * MiB, 3 * MiB + 4096));
    expect(directoryBytes(cacheDir)).toBeLessThan(MiB);
  });

  test("a file that was a ZFile on its node is unwrapped twice", async () => {
    const content = diskLike(10_000);
    const { id } = await uploaded(await zfileOf(content));
    expect(await readRange(await coldNode().sources.open(id))).toEqual(content);
  });

  test("device state comes back whole, and within a limit", async () => {
    for (const content of [diskLike(300_000), diskLike(0)]) {
      expect(content.equals(await readStoredFile(s3.store, (await uploaded(content)).id))).toBe(true);
    }
    await expect(readStoredFile(s3.store, (await uploaded(new Uint8Array(65 * MiB))).id)).rejects.toThrow(/limit/);
  });

  test("an absent layer and a truncated one each give their error", async () => {
    const { sources } = coldNode();
    const id = newLayerId();
    await expect(sources.open(id)).rejects.toMatchObject({ code: "not_found" });
    await s3.store.put(`layers/${id}`, [(await zfileOf(noise(9000))).subarray(0, 5000)]);
    await expect(sources.open(id)).rejects.toThrow(/is corrupt: .*truncated/);
  });

  test("an upload that fails leaves neither an object nor its parts", async () => {
    function* failing() {
      yield noise(9 * MiB);
      throw new Error("The disk broke");
    }
    await expect(s3.store.put("broken", failing())).rejects.toThrow("The disk broke");
    expect(await s3.store.find("broken")).toBeUndefined();
    expect((await s3.client.send(new ListMultipartUploadsCommand({ Bucket: "brood" }))).Uploads ?? []).toEqual([]);
  });

  test("listing goes through every page, within its prefix", async () => {
    const store = new ObjectStore({ ...s3.options, prefix: "tenant/" });
    const keys = ["a/0", "a/1", "a/2", "a/3", "a/4"];
    for (const key of [...keys, "b/0"]) await store.put(key, [noise(10)]);
    await store.delete(keys.pop());
    await store.delete("never-written");
    expect((await Array.fromAsync(store.list("a/", 3))).map(({ key }) => key)).toEqual(keys);
    store.close();
  });

  test("a wrong secret is reported as a refusal, and not quoted", async () => {
    const store = new ObjectStore({ ...s3.options, secretAccessKey: "not-the-secret" });
    const error = await store.put("key", [noise(10)]).catch((error) => error);
    expect(error).toMatchObject({ code: "forbidden", message: expect.stringContaining("403") });
    expect(error.message).not.toContain("not-the-secret");
    store.close();
  });

  test("in an outage a new layer fails clearly, cached blocks are served, and other reads wait", async () => {
    const content = noise(2 * MiB);
    const { id } = await uploaded(content);
    const { sources } = coldNode();
    const layer = await sources.open(id);
    s3.hang();
    onTestFinished(s3.recover);
    const waiting = readRange(layer, MiB, 100);
    expect(await readRange(layer, 0, 100)).toEqual(content.subarray(0, 100));
    await expect(sources.open(newLayerId())).rejects.toThrow(/^Cannot look up .* in the object store: no answer/);
    s3.recover();
    expect(await waiting).toEqual(content.subarray(MiB, MiB + 100));
  });
});
