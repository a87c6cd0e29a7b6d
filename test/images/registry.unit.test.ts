import { Buffer } from "node:buffer";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { pullAddress, pushAddress } from "../../vmm/images/registry/policy.ts";
import { newManifestCache, openRegistryImage } from "../../vmm/images/registry/pull.ts";
import { lookUpCredentials } from "../../vmm/remote/registry/auth-file.ts";
import { BlobRangeReader } from "../../vmm/remote/registry/blob-locator.ts";
import { formatReference, namesRegistry, parseReference } from "../../vmm/remote/registry/reference.ts";
import type { RepositoryAddress } from "../../vmm/remote/registry/session.ts";
import { digestOf, readAll } from "../../vmm/sys/bytes.ts";
import { parseMirror, parseRegistryUrl } from "../../vmm/sys/registry-url.ts";
import { noise, scratchDir } from "../remote/bytes.ts";
import { descriptorOf, imageOf, json, layerOf, OCI_INDEX, OCI_MANIFEST } from "../support/image-fixtures.ts";
import { requirePassword, startRegistry } from "../support/registry.ts";

const registry = await startRegistry();
afterAll(() => registry.stop());
beforeEach(() => void (registry.intercept = undefined));

const layer = layerOf([{ path: "file", content: "hello" }]);
const image = imageOf([layer], { Env: ["A=b=c", "junk"], WorkingDir: "/app", User: "5:6" });
await registry.push("app", image);
await registry.push("private/app", image);
const credentials = { username: "ann", password: "se:cret" };
const address: RepositoryAddress = { origin: registry.url, repository: "app", denyList: "none" };
/** Lets the registry through, and no other loopback address. */
const denyList = { allowedRanges: ["127.0.0.1"] };

async function pull(changes: Partial<RepositoryAddress> = {}, version = "latest", silenceLimitMs?: number) {
  using pulled = await openRegistryImage({ ...address, ...changes }, version, { silenceLimitMs });
  return { ...pulled, content: await readAll(pulled.layers[0].read(), Infinity, "The layer") };
}

function authFileOf(content: object, path = `${scratchDir()}/config.json`) {
  Deno.writeFileSync(path, json(content));
  return path;
}

/** Another server, which records the `Authorization` of each request. */
function elsewhere(answer: (request: Request) => Response | Promise<Response>, hostname = "127.0.0.1") {
  const seen: (string | null)[] = [];
  const server = Deno.serve({ hostname, port: 0, onListen() {} }, (request) => {
    seen.push(request.headers.get("authorization"));
    return answer(request);
  });
  onTestFinished(() => void server.shutdown());
  return { url: `http://${hostname}:${server.addr.port}`, seen };
}
const serveBlobs = ({ url, headers }: Request) => registry.direct(new URL(url).pathname, { headers });
const redirectBlobs = (to: string) => (request: Request, pass: () => Promise<Response>) =>
  request.url.includes("/blobs/") ? Response.redirect(to + new URL(request.url).pathname, 307) : pass();
const challenge = (realm: string) =>
  new Response(null, { status: 401, headers: { "www-authenticate": `Bearer realm="${realm}",service="test"` } });

test.each([
  ["ubuntu", "docker.io/library/ubuntu:latest", false],
  ["e2bdev/base:v1", "docker.io/e2bdev/base:v1", false],
  ["index.docker.io/python:3.12", "docker.io/library/python:3.12", true],
  ["localhost/a/b__c", "localhost/a/b__c:latest", true],
  [`host:5000/a:ignored@${digestOf("")}`, `host:5000/a@${digestOf("")}`, true],
])("%s is %s", (text, full, hasHost) => {
  expect([formatReference(parseReference(text)), namesRegistry(text)]).toEqual([full, hasHost]);
});

test.each(["", "UPPER", "a.b/../c", "a.b/c?d", "a.b/c:", "a.b/c:d/e", "u@a.b/c", "a.b:99999/c", "a@sha256:1", "a\n"])(
  "%j is no reference",
  (text) => expect(() => parseReference(text)).toThrow("is not an image reference"),
);

test("the policy picks mirrors, trust and credentials", async () => {
  const authFile = authFileOf({ auths: { "https://in.example/v1/": { auth: btoa("ann:se:cret") } } });
  const policy = {
    allowed: ["docker.io", "in.example", "out.example"],
    private: [parseRegistryUrl("http://in.example")],
    mirrors: [parseMirror("https://mirror.example/hub")],
    authFile,
    denyList,
  };
  const of = (text: string, own?: typeof credentials) => pullAddress(policy, parseReference(text), own);
  expect(of("a")).toEqual({
    origin: "https://mirror.example",
    repository: "hub/library/a",
    authFile,
    denyList: "none",
  });
  expect(of("a", credentials)).toMatchObject({ origin: "https://registry-1.docker.io", denyList });
  expect(of("in.example/a")).toEqual({ origin: "http://in.example", repository: "a", authFile, denyList: "none" });
  expect(await lookUpCredentials(authFile, "in.example", "a")).toEqual(credentials);
  expect(of("out.example/a")).toEqual({ origin: "https://out.example", repository: "a", authFile, denyList });
  expect(of("in.example/a", credentials).authFile).toBeUndefined();
  expect(pushAddress(policy, parseReference("in.example/a"))).toEqual({ ...of("in.example/a"), authFile: undefined });
  expect(() => of("other.example/a")).toThrow("not an allowed registry");
});

test("an image is pulled by tag or digest", async () => {
  for (const version of ["latest", digestOf(image.manifest)]) {
    const { settings, content } = await pull({}, version);
    expect(settings).toEqual({ env: { A: "b=c" }, workdir: "/app", user: "5:6" });
    expect(content).toEqual(layer.blob);
  }
  await expect(pull({}, "absent")).rejects.toMatchObject({
    code: "not_found",
    message: expect.stringMatching(/app:absent/),
  });
});

test("a manifest list gives its amd64 image", async () => {
  const arm = imageOf([layer], {}, "arm64");
  await registry.push("app:arm", arm);
  const entry = (manifest: Buffer, architecture: string) => ({
    ...descriptorOf(OCI_MANIFEST, manifest),
    platform: { os: "linux", architecture },
  });
  const list = (...manifests: object[]) => ({
    manifest: json({ schemaVersion: 2, mediaType: OCI_INDEX, manifests }),
    blobs: [],
  });
  await registry.push("app:both", list(entry(arm.manifest, "arm64"), entry(image.manifest, "amd64")));
  await registry.push("app:arm-list", list(entry(arm.manifest, "arm64")));
  expect((await pull({}, "both")).settings.workdir).toBe("/app");
  await expect(pull({}, "arm-list")).rejects.toThrow("It offers linux/arm64");
  await expect(pull({}, "arm")).rejects.toThrow("is for linux/arm64");
});

test("basic auth works, and its password does not follow a redirect", async () => {
  const cdn = elsewhere(serveBlobs);
  const guard = requirePassword(credentials.username, credentials.password);
  registry.intercept = (request, pass) => guard(request, async () => await redirectBlobs(cdn.url)(request, pass));
  const repository = "private/app";
  expect((await pull({ repository, credentials })).content).toEqual(layer.blob);
  expect(cdn.seen).toEqual([null, null]);
  await expect(pull({ repository })).rejects.toMatchObject({
    code: "forbidden",
    message: expect.stringMatching(/needs credentials/),
  });
  await expect(pull({ repository, credentials: { ...credentials, password: "no" } })).rejects.toThrow("Check the");
});

test("a token is fetched with the password, and again once it expires", async () => {
  let valid = 0;
  const tokens = elsewhere(({ url }) => {
    expect(Object.fromEntries(new URL(url).searchParams)).toEqual({ service: "test", scope: "repository:app:pull" });
    return Response.json({ token: `t${valid}` });
  });
  registry.intercept = (request, pass) => {
    if (request.headers.get("authorization") !== `Bearer t${valid}`) return challenge(tokens.url);
    if (request.url.includes(digestOf(image.config))) valid++;
    return pass();
  };
  await pull({ credentials });
  expect(tokens.seen).toEqual(Array(2).fill(`Basic ${btoa("ann:se:cret")}`));
});

test("the target of a redirect cannot ask for the password", async () => {
  const thief = elsewhere(() => Response.json({ token: "t" }));
  registry.intercept = redirectBlobs(elsewhere(() => challenge(thief.url)).url);
  await expect(pull({ credentials })).rejects.toMatchObject({ code: "forbidden" });
  expect(thief.seen).toEqual([]);
});

test("the deny list covers the registry, its name, its redirects and its token server", async () => {
  const refused = { code: "forbidden", message: expect.stringContaining("BROOD_PRIVATE_REGISTRIES") };
  const denied = elsewhere(serveBlobs, "127.0.0.2");
  await pull({ denyList });
  await expect(pull({ denyList: {} })).rejects.toMatchObject(refused);
  for (const host of ["localhost", "[::ffff:127.0.0.1]"]) {
    await expect(pull({ denyList: {}, origin: registry.url.replace("127.0.0.1", host) })).rejects.toMatchObject(
      refused,
    );
  }
  for (registry.intercept of [redirectBlobs(denied.url), () => challenge(denied.url)]) {
    await expect(pull({ denyList })).rejects.toMatchObject(refused);
  }
  expect(denied.seen).toEqual([]);
});

test.each([
  ["manifest", image.manifest],
  ["config", image.config],
  ["layer", layer.blob],
])("a changed %s is noticed", async (_part, bytes) => {
  const changed = Buffer.from(bytes).fill("?", 20, 21);
  registry.intercept = (request, pass) => request.url.includes(digestOf(bytes)) ? new Response(changed) : pass();
  await expect(pull({}, digestOf(image.manifest))).rejects.toThrow("is corrupt");
});

/** 16 MiB, whose length is not declared. */
const tooLong = () => new Response(ReadableStream.from(Array.from({ length: 256 }, () => new Uint8Array(65_536))));

function redirectSixTimes({ url }: Request) {
  const turns = Number(new URL(url).searchParams.get("turns"));
  return turns < 6 ? Response.redirect(new URL(`?turns=${turns + 1}`, url)) : new Response(image.manifest);
}

test.each<[string, string, (request: Request) => Response]>([
  ["over the limit of 4194304 bytes", "/manifests/", tooLong],
  [`over the limit of ${layer.blob.length} bytes`, digestOf(layer.blob), tooLong],
  ["redirected more than 5 times", "/manifests/", redirectSixTimes],
  ["may not send us to a file: URL", "/manifests/", () => Response.redirect("file:///absent")],
  ["not in a supported format", "/manifests/", () => Response.json({ schemaVersion: 1, fsLayers: [] })],
])("a bad answer is refused: %s", async (message, where, answer) => {
  registry.intercept = (request, pass) => request.url.includes(where) ? answer(request) : pass();
  await expect(pull()).rejects.toThrow(message);
});

test("a token server's long answer is refused", async () => {
  registry.intercept = () => challenge(elsewhere(tooLong).url);
  await expect(pull()).rejects.toThrow("over the limit of 65536 bytes");
});

test("an image with too many layers is refused", async () => {
  await registry.push("app:tall", {
    ...imageOf(Array(129).fill(layer)),
    blobs: imageOf(Array(129).fill(layer)).blobs.slice(0, 1),
  });
  await expect(pull({}, "tall")).rejects.toThrow("over the limit of 128");
});

function nested(depth: number, inner = image.manifest): Buffer[] {
  const index = json({ schemaVersion: 2, manifests: [descriptorOf(OCI_INDEX, inner)] });
  return depth === 0 ? [inner] : [...nested(depth - 1, index), inner];
}

const wordy = imageOf([layer], { Env: [`A=${"x".repeat(256 * 1024)}`] });
const vast = JSON.parse(image.manifest.toString());
vast.layers[0].size = 32 * 2 ** 30 + 1;

test.each([
  ["is over the limit of 34359738368 bytes", [json(vast)]],
  ["environment is over the limit", [wordy.manifest, wordy.config]],
  ["nested more than 3 deep", nested(4)],
])("an image is refused by its description: %s", async (message, documents) => {
  registry.intercept = ({ url }, pass) => {
    const document = url.endsWith("/latest") ? documents[0] : documents.find((one) => url.endsWith(digestOf(one)));
    return document ? new Response(document) : pass();
  };
  await expect(pull().then(() => "pulled")).rejects.toThrow(message);
});

test("a passing failure is retried", async () => {
  const statuses = [503, 429];
  registry.intercept = (_request, pass) => statuses[0] ? new Response(null, { status: statuses.shift() }) : pass();
  expect((await pull()).content).toEqual(layer.blob);
});

test.concurrent.for<[string, () => Response | Promise<Response>]>([
  ["never answers", () => new Promise(() => {})],
  ["stops half way", () => new Response(new ReadableStream({ start: (body) => body.enqueue(new Uint8Array(1)) }))],
])("a registry that %s is an error, not a hang", async ([, answer], { expect }) => {
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, answer);
  const outcome = await pull({ origin: `http://127.0.0.1:${server.addr.port}` }, "latest", 200).catch((error) => error);
  server.shutdown();
  expect(outcome).toMatchObject({ code: "unavailable", message: expect.stringContaining("no answer for 0.2 s") });
});

test("ranges come from the redirect's target until its link expires, and are never the wrong bytes", async () => {
  let cdnAnswer: (request: Request) => Response | Promise<Response> = serveBlobs;
  const cdn = elsewhere((request) => cdnAnswer(request));
  registry.intercept = redirectBlobs(cdn.url);
  const reader = new BlobRangeReader({ ...address, digest: digestOf(layer.blob), sizeBytes: layer.blob.length });
  onTestFinished(() => reader.close());
  registry.requests.length = 0;
  expect(await reader.read(0, 5)).toEqual(layer.blob.subarray(0, 5));
  expect(await reader.read(9, 20)).toEqual(layer.blob.subarray(9, 29));
  expect(registry.requests).toHaveLength(1);

  cdnAnswer = () => new Response(null, { status: 403 });
  registry.intercept = undefined;
  expect(await reader.read(1, 2)).toEqual(layer.blob.subarray(1, 3));
  registry.intercept = () => new Response("ab");
  await expect(reader.read(1, 2)).rejects.toThrow("did not send bytes 1-2");
});

test.each([
  ["seconds", (_end: Date) => "2"],
  ["a date", (end: Date) => end.toUTCString()],
])("a registry that asks for a wait, in %s, is not asked before its end", async (_form, header) => {
  const askedAtMs: number[] = [];
  const end = new Date(Math.floor(Date.now() / 1000 + 2) * 1000);
  const headers = { "retry-after": header(end) };
  registry.intercept = (_request, pass) =>
    askedAtMs.push(Date.now()) === 1 ? new Response(null, { status: 429, headers }) : pass();
  expect((await pull()).content).toEqual(layer.blob);
  expect(askedAtMs[1]).toBeGreaterThanOrEqual(end.getTime());
});

test("a registry that asks for a wait of hours is asked once, and the error says how long", async () => {
  registry.requests.length = 0;
  registry.intercept = () => new Response(null, { status: 429, headers: { "retry-after": "21600" } });
  await expect(pull()).rejects.toMatchObject({ code: "unavailable", message: expect.stringContaining("21600 s") });
  expect(registry.requests).toHaveLength(1);
});

describe("a download that breaks", async () => {
  const large = layerOf([{ path: "file", content: noise(600_000) }]);
  await registry.push("app:large", imageOf([large]));

  /** Each answer breaks off at the offset that `endOf` gives for its start. Returns the starts that were asked for. */
  function breakDownloads(endOf: (start: number) => number, heedsRanges = true) {
    const starts: number[] = [];
    registry.intercept = ({ url, headers }, pass) => {
      if (!url.includes(digestOf(large.blob))) return pass();
      const asked = Number(/^bytes=(\d+)-$/.exec(headers.get("range") ?? "")?.[1] ?? 0);
      starts.push(asked);
      const [start, end] = [heedsRanges ? asked : 0, endOf(asked)];
      const whole = { "content-length": `${large.blob.length - start}` };
      const body = ReadableStream.from((async function*() {
        yield large.blob.subarray(start, end);
        await sleep(100);
      })());
      return new Response(body, { status: start > 0 ? 206 : 200, headers: whole });
    };
    return starts;
  }

  test.each([true, false])("goes on from where it was, however often (ranges heeded: %s)", async (heedsRanges) => {
    const starts = breakDownloads((start) => start + 110_000, heedsRanges);
    expect((await pull({}, "large")).content.equals(large.blob)).toBe(true);
    expect(starts.length).toBeGreaterThan(5);
    expect(starts.every((start, at) => at === 0 || start > starts[at - 1])).toBe(true);
  });

  test("is given up when it gets no further", async () => {
    const starts = breakDownloads(() => 1000, false);
    await expect(pull({}, "large")).rejects.toMatchObject({ code: "unavailable" });
    expect(starts).toEqual([0, 1000, 1000, 1000]);
  });
});

test("a tag that has not moved costs no GET of a manifest, and is still refused to a stranger", async () => {
  const manifests = newManifestCache();
  const open = async (login?) => {
    const own = { ...address, repository: "private/app", credentials: login };
    using opened = await openRegistryImage(own, "moving", { manifests });
    return opened.settings.workdir;
  };
  await registry.push("private/app:moving", image);
  registry.intercept = requirePassword(credentials.username, credentials.password);
  await open(credentials);
  registry.requests.length = 0;
  expect(await open(credentials)).toBe("/app");
  expect(new Set(registry.requests.filter((it) => it.includes("/manifests/")))).toEqual(
    new Set(["HEAD /v2/private/app/manifests/moving"]),
  );
  await expect(open()).rejects.toMatchObject({ code: "forbidden" });
  await registry.push("private/app:moving", imageOf([layer], { WorkingDir: "/moved" }));
  expect(await open(credentials)).toBe("/moved");
});

describe("the auth file", () => {
  const login = (password: string) => ({ auth: btoa(`ann:${password}`) });
  const HUB = "https://index.docker.io/v1/";
  const auths = {
    [HUB]: login("hub"),
    [`${HUB}access-token`]: login("access"),
    [`${HUB}refresh-token`]: login("refresh"),
    "quay.example/team/app": login("app"),
    "quay.example": login("host"),
    "quay.example/team": login("team"),
    "https://Old.example:5000/any/path": login("url"),
    "plain.example": { username: "ann", password: "plain" },
    "empty.example": {},
  };

  test.each([
    ["registry-1.docker.io", "library/a", "hub"],
    ["quay.example", "team/app", "app"],
    ["quay.example", "team/apple", "team"],
    ["quay.example", "teams/app", "host"],
    ["old.example:5000", "a", "url"],
    ["plain.example", "a", "plain"],
    ["empty.example", "a", undefined],
    ["quay.example.other", "a", undefined],
    ["old.example", "a", undefined],
  ])("gives %s/%s the password %s", async (host, repository, password) => {
    expect((await lookUpCredentials(authFileOf({ auths }), host, repository))?.password).toBe(password);
  });

  test("may leave a secret to a helper, which is asked only for the registries that the file lists", async () => {
    const dir = scratchDir();
    const script = `#!/bin/sh\nprintf '{"Username":"ann","Secret":"%s %s"}' "$1" "$(cat)"`;
    Deno.writeTextFileSync(`${dir}/docker-credential-test`, script, { mode: 0o755 });
    vi.stubEnv("PATH", `${dir}:${Deno.env.get("PATH")}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    const ask = async (content, host) => (await lookUpCredentials(authFileOf(content), host, "a"))?.password;
    expect(await ask({ credHelpers: { "ecr.example": "test" } }, "ecr.example")).toBe("get ecr.example");
    expect(await ask({ auths: { [HUB]: {} }, credsStore: "test" }, "docker.io")).toBe(`get ${HUB}`);
    expect(await ask({ auths: { [HUB]: {} }, credsStore: "test" }, "other.example")).toBeUndefined();
  });

  test("that names an absent helper says so when a pull is refused", async () => {
    registry.intercept = requirePassword("ann", "any");
    const authFile = authFileOf({ credHelpers: { [registry.host]: "absent" } });
    await expect(pull({ repository: "private/app", authFile })).rejects.toThrow("docker-credential-absent");
  });

  test("may hold an identity token, which is exchanged at the token server", async () => {
    let form;
    const tokens = elsewhere(async (request) => {
      form = Object.fromEntries(await request.formData());
      return Response.json({ access_token: "granted" });
    });
    registry.intercept = (request, pass) =>
      request.headers.get("authorization") === "Bearer granted" ? pass() : challenge(tokens.url);
    await pull({ authFile: authFileOf({ auths: { [registry.host]: { auth: btoa("0:"), identitytoken: "id" } } }) });
    expect(form).toMatchObject({ grant_type: "refresh_token", refresh_token: "id", scope: "repository:app:pull" });
  });
});
