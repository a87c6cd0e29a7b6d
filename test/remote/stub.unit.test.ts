import { expect, onTestFinished, test } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { openLayerSources } from "../../vmm/remote/layer-sources.ts";
import { writeStub } from "../../vmm/remote/stub.ts";
import { digestOf } from "../../vmm/sys/bytes.ts";
import { noise, readRange, scratchDir, zfileOf } from "./bytes.ts";

/** A layers directory with a stub for `blob`, which a minimal registry serves. test/images uses a real one. */
async function stubbed(blob, options = {}, credentials = undefined) {
  const registry = { sentBytes: 0, isDown: false, password: undefined };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    if (registry.isDown) return new Response(null, { status: 503 });
    const given = request.headers.get("authorization");
    if (registry.password && given !== `Basic ${btoa(`ann:${registry.password}`)}`) {
      // As Amazon's registry does.
      return new Response(null, given ? { status: 403 } : { status: 401, headers: { "www-authenticate": "Basic" } });
    }
    const [first, last] = request.headers.get("range").match(/\d+/g).map(Number);
    registry.sentBytes += last + 1 - first;
    const headers = { "content-range": `bytes ${first}-${last}/${blob.length}` };
    return new Response(blob.subarray(first, last + 1), { status: 206, headers });
  });
  onTestFinished(() => server.shutdown());
  const [dir, id] = [scratchDir(), newLayerId()];
  const origin = `http://127.0.0.1:${server.addr.port}`;
  await writeStub(`${dir}/${id}`, {
    origin,
    repository: "a",
    digest: digestOf(blob),
    sizeBytes: blob.length,
    denyList: "none",
    credentials,
  });
  const sources = openLayerSources(dir, {
    cacheDir: scratchDir(),
    cacheBytes: 2 ** 24,
    retryMs: 20_000,
    ...options,
  });
  async function open() {
    const layer = await sources.open(id);
    onTestFinished(() => layer.close());
    return layer;
  }
  return { registry, origin, open, path: `${dir}/${id}` };
}

test("a stub reads its blob on demand, and from the cache while the registry is down", async () => {
  const content = noise(8_000_000);
  const { registry, open, path } = await stubbed(await zfileOf(content, { algorithm: "lz4", blockBytes: 4096 }));
  const expected = content.subarray(5_000_000, 5_000_100);
  expect(await readRange(await open(), 5_000_000, 100)).toEqual(expected);
  expect(registry.sentBytes).toBeLessThan(content.length / 10);
  registry.isDown = true;
  expect(await readRange(await open(), 5_000_000, 100)).toEqual(expected);
  expect(Deno.statSync(path).mode & 0o777).toBe(0o600);
});

test("an outage gives an error that names the registry", async () => {
  const { registry, open } = await stubbed(noise(1000), { retryMs: 300 });
  registry.isDown = true;
  await expect(open()).rejects.toMatchObject({ code: "unavailable", message: expect.stringContaining("127.0.0.1") });
});

test.each([
  ["no password", undefined],
  ["an old release's password", { username: "ann", password: "first" }],
])("a stub with %s is read on when the password is renewed", async (_name, stored) => {
  const content = noise(2_000_000);
  const authFile = `${scratchDir()}/config.json`;
  const { registry, origin, open } = await stubbed(content, { authFile }, stored);
  const logIn = (password) =>
    Deno.writeTextFileSync(authFile, JSON.stringify({ auths: { [origin]: { username: "ann", password } } }));
  registry.password = "first";
  logIn(stored ? "of no use" : "first");
  const layer = await open();
  registry.password = "second";
  const waiting = readRange(layer, 1_000_000, 100);
  setTimeout(() => logIn("second"), 200);
  expect(await waiting).toEqual(content.subarray(1_000_000, 1_000_100));
});

test("a blob that looks like a stub is not followed", async () => {
  const other = await stubbed(noise(1000));
  const blob = Deno.readFileSync(other.path);
  expect((await readRange(await (await stubbed(blob)).open())).equals(blob)).toBe(true);
  expect(other.registry.sentBytes).toBe(0);
});

test.each([
  ["{\"version\":2}", /version 2, which needs a newer Brood/],
  ["{\"password\": hunter2", /its stub is not JSON$/],
  [" ".repeat(2 ** 20), /too long/],
])("a stub that cannot be understood is refused (%#)", async (text, message) => {
  const { open, path } = await stubbed(noise(1000));
  Deno.writeTextFileSync(path, `brood-stub\n${text}`);
  await expect(open()).rejects.toThrow(message);
});

test("without a store, an absent layer is not found", async () => {
  const sources = openLayerSources(scratchDir(), { cacheDir: scratchDir(), cacheBytes: 0 });
  await expect(sources.open(newLayerId())).rejects.toMatchObject({ code: "not_found" });
});
