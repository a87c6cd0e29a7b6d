import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { afterAll, beforeEach, expect, test } from "vitest";
import { uploadToken } from "../../api/builds/uploads.ts";
import { digestOf } from "../../vmm/sys/bytes.ts";
import { MiB, noise } from "../storage/fixture.ts";
import { busyboxEntries, imageOf, layerOf } from "../support/image-fixtures.ts";
import { issueCertificate } from "../support/internet-certificates.ts";
import { requirePassword, startRegistry } from "../support/registry.ts";
import { eventually, useServer } from "../support/server.ts";

const registry = await startRegistry();
const certificateDir = await Deno.makeTempDir();
const { caFile, certFile, keyFile } = await issueCertificate(certificateDir, ["localhost"]);
const [cert, key] = await Promise.all([certFile, keyFile].map((path) => Deno.readTextFile(path)));
const tlsFront = Deno.serve({ hostname: "127.0.0.1", port: 0, cert, key, onListen() {} }, ({ url, headers }) => {
  const { pathname } = new URL(url);
  return url.includes("downgrade")
    ? Response.redirect(registry.url + pathname)
    : registry.direct(pathname, { headers });
});
const [tlsHost, misnamedHost] = ["localhost", "127.0.0.1"].map((name) => `${name}:${tlsFront.addr.port}`);

const server = useServer({
  NODE_EXTRA_CA_CERTS: caFile,
  BROOD_PRIVATE_REGISTRIES: `${registry.url},${tlsHost},${misnamedHost}`,
  BROOD_ALLOWED_REGISTRIES: `${registry.host},${tlsHost},${misnamedHost}`,
  BROOD_BUILD_UPLOAD_LIMIT: "2MiB",
  BROOD_PARALLEL_BUILDS: "1",
});
afterAll(async () => {
  registry.stop();
  tlsFront.shutdown();
  await Deno.remove(certificateDir, { recursive: true });
});
beforeEach(() => void (registry.intercept = undefined));

const secretLayer = layerOf(busyboxEntries());
const fromImage = await registry.push("private/busybox", imageOf([secretLayer]));
const LOGIN = { type: "registry", username: "ann", password: "the-password" };
const RUN = (...args) => ({ type: "RUN", args });

const teamKey = async (team) => (await server.request("POST", "/api-keys", { name: "test", team })).body.key;

/** A requested build, and the calls that a client makes on it. */
async function request(name, key = server.apiKey) {
  const call = (method, path, body?, asKey = key) => server.request(method, path, body, { "X-API-Key": asKey });
  const { templateID, buildID } = (await call("POST", "/v3/templates", { name, cpuCount: 1, memoryMB: 256 })).body;
  const path = `/templates/${templateID}/builds/${buildID}`;
  const status = async (query = "") => (await call("GET", `${path}/status?${query}`)).body;
  return {
    templateID,
    path,
    call,
    status,
    start: (body) => call("POST", `/v2${path}`, body),
    upload: async (hash) => (await call("GET", `/templates/${templateID}/files/${hash}`)).body,
    logs: async (query) => (await call("GET", `${path}/logs?${query}`)).body.logs.map(({ message }) => message),
    ended: () =>
      eventually(async () => {
        const info = await status();
        expect(info.status).toMatch(/ready|error/);
        return info;
      }, 170_000),
  };
}

const put = async (url, body) => (await fetch(url, { method: "PUT", body })).status;
const stall = () => void (registry.intercept = () => new Promise(() => {}));

test.each([
  ["Give either fromImage or fromTemplate", 400, {}],
  ["Give either fromImage or fromTemplate", 400, { fromImage, fromTemplate: "base" }],
  ["was not found", 404, { fromTemplate: "absent" }],
  ["not an allowed registry", 403, { fromImage: "other.example/app" }],
  ["Step 2 has the type \"ADD\"", 400, { fromImage, steps: [RUN("true"), { type: "ADD" }] }],
  ["Step 1 is malformed: COPY takes", 400, { fromImage, steps: [{ type: "COPY", args: ["a", "b"] }] }],
  ["Invalid request", 400, { fromImage: 7 }],
  ["of type aws", 400, {
    fromImage,
    fromImageRegistry: { type: "aws", awsAccessKeyId: "a", awsSecretAccessKey: "b", awsRegion: "c" },
  }],
])("a start is refused, and the build fails with the reason: %s", async (message, code, body) => {
  const build = await request("refused");
  expect((await build.start(body)).body).toMatchObject({ code, message: expect.stringContaining(message) });
  expect(await build.status()).toMatchObject({
    status: "error",
    reason: { message: expect.stringContaining(message) },
  });
});

test("a pull over TLS checks the certificate, and does not go on without TLS", async () => {
  // Its fault comes last, so the error shows that all of it arrived.
  await registry.push("tls", imageOf([layerOf([{ path: "big", content: noise(8 * MiB) }, { path: "big/last" }])]));
  const failure = async (image) => (await server.request("POST", "/sandboxes-cold", { image })).body.message;
  expect(await failure(`${tlsHost}/tls`)).toContain("Cannot unpack \"big/last\"");
  expect(await failure(`${misnamedHost}/tls`)).toMatch(/Cannot reach .*cert/i);
  expect(await failure(`${tlsHost}/downgrade`)).toContain("from HTTPS to plain HTTP");
});

test("an upload URL is good for one hash of one template, for an hour, up to the limit", async () => {
  const build = await request("uploads");
  const { present, url } = await build.upload("abc");
  expect(present).toBe(false);
  const other = await request("other");
  const expired = uploadToken(server.apiKey, build.templateID, "abc", Date.now() - 1);
  const forgeries = [url.replace("/abc", "/abd"), url.replace(build.templateID, other.templateID), `${url}0`];
  for (const forged of [...forgeries, url.replace(/token=.*/, `token=${expired}`)]) {
    expect(await put(forged, "x")).toBe(403);
  }
  const tooLarge = new Uint8Array(2 * 2 ** 20 + 1);
  expect([await put(url, tooLarge), await put(url, ReadableStream.from([tooLarge]))]).toEqual([413, 413]);
  const announcing = httpRequest(url, { method: "PUT", headers: { "content-length": tooLarge.length } });
  announcing.on("error", () => {}).flushHeaders();
  const [refusal] = await once(announcing, "response", { signal: AbortSignal.timeout(10_000) })
    .finally(() => announcing.destroy());
  expect(refusal.statusCode, "before any of it is sent").toBe(413);
  expect((await build.upload("abc")).present).toBe(false);

  expect(await put(url, tooLarge.subarray(1))).toBe(204);
  expect((await other.upload("abc")).present).toBe(true);
  expect((await (await request("uploads", await teamKey("rival"))).upload("abc")).present).toBe(false);
});

test("another team can do nothing with a build, even of a public template", async () => {
  const build = await request("ours");
  const rival = await teamKey("rival");
  const template = `/templates/${build.templateID}`;
  const attempts = [
    ["GET", `${template}/files/abc`],
    ["POST", `/v2${build.path}`, { fromImage }],
    ["GET", `${build.path}/status`],
    ["GET", `${build.path}/logs`],
  ];
  const statuses = () =>
    Promise.all(attempts.map(async ([method, path, body]) => (await build.call(method, path, body, rival)).status));
  expect(await statuses()).toEqual([404, 404, 404, 404]);
  expect((await build.call("POST", `${template}/push`, { image: fromImage }, rival)).status).toBe(404);
  await build.call("PATCH", template, { public: true });
  expect(await statuses()).toEqual([403, 403, 403, 403]);
});

test("the server's disk, and pushes to its private registries, are an admin's alone", async () => {
  const build = await request("local", await teamKey("rival"));
  const image = `oci:${server.dataDir}`;
  const answers = [
    await build.start({ fromImage: image }),
    await build.call("POST", "/sandboxes-cold", { image }),
    await build.call("POST", "/v2/sandboxes", { templateID: image }),
    await build.call("POST", "/templates/base/push", { image: fromImage }),
  ];
  for (const { body } of answers) {
    expect(body).toMatchObject({ code: 403, message: expect.stringContaining("admin key") });
  }
});

test("a team's builds take turns, start only once, and end with their template", async () => {
  stall();
  const [first, second] = [await request("first"), await request("second")];
  for (const build of [first, second]) expect((await build.start({ fromImage })).status).toBe(202);
  expect((await first.start({ fromImage })).status).toBe(409);
  await eventually(async () => expect((await first.status()).logEntries).toHaveLength(1));
  expect(await second.status()).toMatchObject({ status: "building", logEntries: [] });

  registry.intercept = () => new Response(null, { status: 404 });
  await first.call("DELETE", `/templates/${first.templateID}`);
  expect((await second.ended()).reason).toMatchObject({
    step: "base",
    message: expect.stringContaining("Cannot find"),
  });
});

const machineCount = async () => (await Array.fromAsync(Deno.readDir(`${server.runDir}/cells`))).length;

test(
  "logs are live; after a crash the build has failed, its VM is gone and its finished steps are cached",
  async () => {
    registry.intercept = requirePassword(LOGIN.username, LOGIN.password);
    const steps = [{ type: "USER", args: ["ann"] }, RUN("printf 'one\\0\\ntwo'"), RUN("echo sleeping; sleep 9999")];
    const build = await request("crashed");
    await build.start({ fromImage, fromImageRegistry: LOGIN, steps });
    await eventually(async () => expect(await build.logs("direction=backward&limit=1")).toEqual(["sleeping"]), 170_000);
    expect(await machineCount()).toBe(1);
    const { logEntries } = await build.status();
    const [, ...printed] = logEntries.filter(({ step }) => step === "2");
    expect(printed.map(({ message }) => message)).toEqual(["one", "two"]);
    expect((await build.status("logsOffset=2&limit=3")).logEntries).toEqual(logEntries.slice(2, 5));
    expect(await build.logs(`cursor=${Number.MAX_SAFE_INTEGER}`)).toEqual([]);

    await server.stop("SIGKILL");
    await server.start();
    expect(await build.status()).toMatchObject({
      status: "error",
      reason: { message: expect.stringContaining("stopped") },
    });
    expect(await machineCount()).toBe(0);

    // A step that is refused before any VM is needed shows how far the cache got.
    const probe = async (body) => {
      const again = await request("crashed");
      await again.start({ fromImage, fromImageRegistry: LOGIN, ...body });
      return await again.ended();
    };
    const cached = await probe({
      steps: [...steps.slice(0, 2), { type: "COPY", args: ["a", "b"], filesHash: "absent" }],
    });
    expect(cached.logEntries.filter(({ step }) => step === "2").at(-1).message).toBe("CACHED");
    expect(cached.reason).toMatchObject({ step: "3", message: expect.stringContaining("were not uploaded") });

    const forced = await probe({
      steps: [{ ...steps[0], force: true }],
      startCmd: "echo no; exit 7",
      readyCmd: "false",
    });
    expect(forced.logEntries.filter(({ step }) => step === "1").at(-1).message).toBe("[1/1] USER ann");
    expect(forced.reason).toMatchObject({ step: "finalize", message: expect.stringMatching(/exit status 7\nno$/) });
    expect(server.output).not.toContain(LOGIN.password);
  },
  400_000,
);

test("what one team pulled with its password, another cannot get from the cache by naming it", async () => {
  // The second layer fails the build once the first is cached, and before any VM is needed.
  const brokenLayer = layerOf([{ path: "." }]);
  const broken = await registry.push("private/broken", imageOf([secretLayer, brokenLayer]));
  const owner = await request("owner");
  await owner.start({ fromImage: broken, fromImageRegistry: LOGIN });
  expect((await owner.ended()).reason.message).toContain("root must be a directory");

  const decoy = layerOf([{ path: "decoy" }]);
  const claim = await registry.push("claim", imageOf([{ ...decoy, diffId: secretLayer.diffId }, brokenLayer]));
  const build = await request("thief", await teamKey("rival"));
  await build.start({ fromImage: claim });
  expect((await build.ended()).reason.message).toContain(`is corrupt: its digest is ${decoy.diffId}`);
  expect(registry.requests).toContain(`GET /v2/claim/blobs/${digestOf(decoy.blob)}`);
});

test("a stop fails the running builds at once, and an unused cache expires", async () => {
  const layerCount = async () => (await Array.fromAsync(Deno.readDir(`${server.dataDir}/layers`))).length;
  stall();
  const build = await request("stopped");
  await build.start({ fromImage });
  expect(await server.stop()).toBe(0);
  const before = await layerCount();
  Object.assign(server.settings, { BROOD_BUILD_CACHE_LIFE: "1s", BROOD_BUILD_TIMEOUT: "1s" });
  await server.start();
  expect((await build.status()).reason.message).toContain("stopped");

  const slow = await request("slow");
  await slow.start({ fromImage });
  expect((await slow.ended()).reason.message).toContain("longer than the limit of 1 s");
  await server.stop();
  // The empty filesystem, the image's layer, the default user and a step, at least.
  expect(await layerCount()).toBeLessThanOrEqual(before - 4);
});
