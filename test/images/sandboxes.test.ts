import { Sandbox, Template } from "e2b";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll, beforeEach, expect, test } from "vitest";
import { run } from "../../vmm/sys/run.ts";
import {
  awkwardLayers,
  busyboxEntries,
  hostProgram,
  imageOf,
  layerOf,
  writeLayout,
} from "../support/image-fixtures.ts";
import { startRegistry } from "../support/registry.ts";
import { useServer } from "../support/server.ts";

const registry = await startRegistry();
const server = useServer({ BROOD_PRIVATE_REGISTRIES: registry.url }, { killAfterEach: true });
const dir = mkdtempSync(`${tmpdir()}/brood-images-`);
beforeEach(() => void (registry.intercept = undefined));
afterAll(() => {
  registry.stop();
  rmSync(dir, { recursive: true });
});

const MARK = "only the base has this, and no guest reads it";
const base = layerOf([...busyboxEntries(), ...hostProgram("/usr/bin/getfattr"), { path: "mark", content: MARK }]);
const awkward = imageOf([base, ...awkwardLayers().map((entries) => layerOf(entries))]);
const awkwardName = await registry.push("awkward:v1", awkward);

const create = (name) => Sandbox.create(name, { requestTimeoutMs: 0 });
const stdout = async (sandbox, command) => (await sandbox.commands.run(command, { timeoutMs: 0 })).stdout.trim();
const templates = async () => (await server.request("GET", "/templates")).body;

test("an image is built once, however many ask and even if the first one leaves", async () => {
  await expect(Sandbox.create(awkwardName, { requestTimeoutMs: 500 })).rejects.toThrow();
  const sandboxes = await Promise.all([1, 2, 3].map(() => create(awkwardName)));
  expect(await stdout(sandboxes[0], "whoami")).toBe("root");
  expect((await templates()).filter(({ names }) => names[0] === awkwardName)).toMatchObject([{ buildCount: 1 }]);
  expect(await Template.exists(awkwardName)).toBe(true);

  registry.requests.length = 0;
  await create(awkwardName);
  expect(registry.requests).toEqual([]);
});

test("a guest sees the files that umoci unpacks", async () => {
  const inventory = `export LC_ALL=C; {
    busybox find . -type d -print0 | busybox xargs -0 busybox stat -c '%F %a %u:%g %n'
    busybox find . ! -type d -print0 | busybox xargs -0 busybox stat -c '%F %a %u:%g %h %s %t,%T %Y %N'
    busybox find . -type f -print0 | busybox xargs -0 busybox sha256sum
    busybox find . -print0 | busybox sort -z | busybox xargs -0 /usr/bin/getfattr -hd -e hex -m '^user|capability' |
      busybox awk '/^#/ { file = $0; next } NF { print file, $0 }'
  } | busybox sort | busybox cat -v`;
  await run(["umoci", "raw", "unpack", "--image", `${writeLayout(`${dir}/awkward`, awkward)}:latest`, `${dir}/root`]);
  const expected = (await run(["sh", "-c", inventory], { cwd: `${dir}/root/awkward` })).trim().split("\n");
  expect(expected.length).toBeGreaterThan(100);
  expect(expected.join()).toMatch(/security\.capability=0x01/);
  expect((await stdout(await create(awkwardName), `cd /awkward; ${inventory}`)).split("\n")).toEqual(expected);
});

test("a musl image shares its base, and its ENV, WORKDIR and USER outlast resume and fork", async () => {
  const musl = { path: "lib/ld-musl-x86_64.so.1", content: readFileSync("/lib/ld-musl-x86_64.so.1"), mode: 0o755 };
  const profile = { path: "etc/profile", content: "export PATH=/bin; for f in /etc/profile.d/*.sh; do . $f; done" };
  const settings = { Env: ["PATH=/opt/conda/bin:/bin", "WORDS=a b"], WorkingDir: "/made/for/it", User: "nobody" };
  const name = await registry.push(
    "musl",
    imageOf([base, layerOf([musl, profile, { path: "etc/profile.d/" }])], settings),
  );
  const sandbox = await create(name);
  const facts = (sandbox) => stdout(sandbox, "touch here; echo \"$PATH|$WORDS|$PWD|$(whoami)\"");
  const expected = "/opt/conda/bin:/bin|a b|/made/for/it|nobody";
  expect(await facts(sandbox)).toBe(expected);
  expect(await stdout(sandbox, `/${musl.path} 2>&1 | head -1`)).toMatch(/^musl libc/);
  await sandbox.pause();
  expect(await facts(await Sandbox.connect(sandbox.sandboxId))).toBe(expected);
  expect(await facts((await sandbox.fork())[0])).toBe(expected);

  const holders = await run(["grep", "-rlF", MARK, `${server.dataDir}/layers`]);
  expect(holders.trim().split("\n")).toHaveLength(1);
});

test("an image with no shell at all starts cold from a layout, at the sizes asked for", async () => {
  const layout = writeLayout(`${dir}/bare`, imageOf([layerOf([{ path: "only", content: "file" }])]));
  const sizes = { cpuCount: 1, memoryMB: 256, diskSizeMB: 200 };
  const { status, body } = await server.request("POST", "/sandboxes-cold", { image: `oci:${layout}`, ...sizes });
  expect(status).toBe(201);
  expect((await server.request("GET", `/sandboxes/${body.sandboxID}`)).body).toMatchObject(sizes);
  const sandbox = await Sandbox.connect(body.sandboxID);
  await sandbox.files.write("/new/file", "written");
  expect([await sandbox.files.read("/only"), await sandbox.files.read("/new/file")]).toEqual(["file", "written"]);
});

test("an absent image, a denied address and an outage are clear errors that leave no template", async () => {
  const before = (await templates()).length;
  const attempt = async (templateID) => (await server.request("POST", "/v2/sandboxes", { templateID })).body;
  const error = (code, words) => ({ code, message: expect.stringContaining(words) });
  expect(await attempt(`${registry.host}/absent`)).toMatchObject(error(404, "Cannot find image absent:latest"));
  expect(await attempt(`${registry.host}/UPPER`)).toMatchObject(error(400, "not an image reference"));
  expect(await attempt(`localhost:${new URL(registry.url).port}/awkward`)).toMatchObject(error(403, "does not pull"));
  expect(await attempt("ubuntu:22.04")).toMatchObject(error(404, "The template"));
  registry.intercept = () => new Response(null, { status: 502 });
  expect(await attempt(`${registry.host}/awkward:v2`)).toMatchObject(error(503, `${registry.host} answered 502`));
  expect(await templates()).toHaveLength(before);
});

test("an outage in mid-pull fails that build, and the next attempt starts another", async () => {
  const name = await registry.push("broken", imageOf([layerOf([{ path: "file" }, { path: "file/child" }])]));
  let blobsLeft = 1;
  registry.intercept = (request, pass) =>
    request.url.includes("/blobs/") && blobsLeft-- <= 0 ? new Response(null, { status: 500 }) : pass();
  await expect(create(name)).rejects.toThrow("answered 500");
  registry.intercept = undefined;
  await expect(create(name)).rejects.toThrow("Cannot unpack \"file/child\"");
  expect((await server.request("DELETE", `/templates/${encodeURIComponent(name)}`)).status).toBe(204);
});
