/** The ways in which Amazon's, Cloudflare's and Google's stores differ from the one that the other tests run. */
import { Agent } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { openLayerSources } from "../../vmm/remote/layer-sources.ts";
import { ObjectStore } from "../../vmm/remote/object-store.ts";
import { noise, readRange, scratchDir, zfileOf } from "./bytes.ts";

const MiB = 2 ** 20;

function serve(answer) {
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, answer);
  onTestFinished(() => void server.shutdown());
  return `http://127.0.0.1:${server.addr.port}`;
}

const optionsFor = (endpoint) => ({
  endpoint,
  region: "auto",
  bucket: "brood",
  prefix: "",
  accessKeyId: "id",
  secretAccessKey: "secret",
});

function storeAt(endpoint, changes = {}) {
  const store = new ObjectStore({ ...optionsFor(endpoint), ...changes });
  onTestFinished(() => store.close());
  return store;
}

const refusal = (status, code) => new Response(`<Error><Code>${code}</Code><Message>No</Message></Error>`, { status });

test.each([
  [0, 8 * MiB],
  [10_000 * 9 * MiB, 9 * MiB],
])("for an object of up to %d bytes, all parts but the last have %d", async (maxBytes, partBytes) => {
  const parts = [];
  const store = storeAt(serve(async (request) => {
    if (request.method === "PUT") parts.push(await request.bytes());
    return new Response("<Result><UploadId>1</UploadId></Result>", { headers: { etag: "tag" } });
  }));
  const content = noise(28 * MiB);
  const cuts = [0, 3 * MiB + 1, 23 * MiB + 7, 23 * MiB + 7, 26 * MiB];
  await store.put("key", cuts.map((start, at) => content.subarray(start, cuts[at + 1])), undefined, maxBytes);
  expect(parts.map(({ length }) => length)).toEqual([...Array(3).fill(partBytes), 28 * MiB - 3 * partBytes]);
  expect(Buffer.concat(parts).equals(content)).toBe(true);
});

test("deleting what is absent succeeds, unless the bucket is absent too", async () => {
  await expect(storeAt(serve(() => refusal(404, "NoSuchKey"))).delete("key")).resolves.toBeUndefined();
  await expect(storeAt(serve(() => refusal(404, "NoSuchBucket"))).delete("key")).rejects.toThrow("refused to delete");
});

test("a read of an open layer outlasts a refusal, while a new layer hears of it at once", async () => {
  const content = noise(MiB);
  const stored = await zfileOf(content);
  let refusals = 0;
  const endpoint = serve(({ method, headers }) => {
    if (refusals > 0 && refusals--) return refusal(403, "AccessDenied");
    if (method === "HEAD") return new Response(stored);
    const [first, last] = headers.get("range").match(/\d+/g).map(Number);
    const range = { "content-range": `bytes ${first}-${last}/${stored.length}` };
    return new Response(stored.subarray(first, last + 1), { status: 206, headers: range });
  });
  const sources = openLayerSources(scratchDir(), {
    cacheDir: scratchDir(),
    cacheBytes: 0,
    store: optionsFor(endpoint),
  });
  onTestFinished(() => sources.close());
  const layer = await sources.open(newLayerId());
  refusals = 3;
  expect(await readRange(layer, MiB / 2, 100)).toEqual(content.subarray(MiB / 2, MiB / 2 + 100));
  refusals = 1;
  await expect(sources.open(newLayerId())).rejects.toMatchObject({ code: "forbidden" });
});

async function requestOf(changes, host = "127.0.0.1") {
  let seen;
  const endpoint = serve(({ url, headers }) => {
    seen = { path: new URL(url).pathname, ...Object.fromEntries(headers) };
    return new Response(null, { status: 204 });
  });
  await storeAt(endpoint.replace("127.0.0.1", host), changes).delete("key");
  return seen;
}

test("the bucket is in the path, or on request in the host name", async () => {
  const toLoopback = vi.spyOn(Agent.prototype, "createConnection").mockImplementation(({ port }) =>
    connect(port, "127.0.0.1")
  );
  onTestFinished(() => toLoopback.mockRestore());
  expect(await requestOf({}, "localhost")).toMatchObject({ path: "/brood/key" });
  expect(await requestOf({ addressing: "virtual-host" }, "localhost")).toMatchObject({
    path: "/key",
    host: expect.stringMatching(/^brood\.localhost:/),
  });
});

test("a role's credentials are used only on request, and a session token is sent", async () => {
  const Expiration = new Date(Date.now() + 3_600_000).toISOString();
  const issuer = serve(() => Response.json({ AccessKeyId: "role", SecretAccessKey: "s", Token: "issued", Expiration }));
  for (const name of Object.keys(Deno.env.toObject())) if (name.startsWith("AWS_")) vi.stubEnv(name, undefined);
  vi.stubEnv("HOME", scratchDir());
  vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
  vi.stubEnv("AWS_CONTAINER_CREDENTIALS_FULL_URI", issuer);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await requestOf({ sessionToken: "given" })).toMatchObject({
    "authorization": expect.stringContaining("Credential=id/"),
    "x-amz-security-token": "given",
  });
  expect(await requestOf({ usesRole: true })).toMatchObject({
    "authorization": expect.stringContaining("Credential=role/"),
    "x-amz-security-token": "issued",
  });
});
