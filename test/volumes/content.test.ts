/** Volumes without a guest: their routes, the content API and `brood volume`. */
import { Volume } from "e2b";
import { randomBytes } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { sha256 } from "../../vmm/sys/bytes.ts";
import { run } from "../../vmm/sys/run.ts";
import { broodWith } from "../cli/brood.ts";
import { scratchDir } from "../cli/scratch.ts";
import { pythonPath } from "../support/programs.ts";
import { useServer } from "../support/server.ts";

const server = useServer({ BROOD_VOLUME_SIZE: "32MiB" });
const brood = broodWith(() => server.env);
let volume;
beforeAll(async () => void (volume = await Volume.create("data")));

const content = (method, route, query, body?, token = volume.token) =>
  server.request(method, `/volumecontent/${volume.volumeId}/${route}?${query}`, body, {
    Authorization: `Bearer ${token}`,
  });

test("files and directories get E2B's defaults, and a listing has each directory before its contents", async () => {
  expect(await volume.writeFile("/a/b/file", "text", { force: true }))
    .toMatchObject({ name: "file", path: "/a/b/file", type: "file", size: 4, mode: 0o666, uid: 9090, gid: 9090 });
  expect(await volume.makeDir("/a/c", { mode: 0o750, uid: 5 })).toMatchObject({
    type: "directory",
    mode: 0o750,
    uid: 5,
  });
  expect(await volume.updateMetadata("/a/c", { gid: 6 })).toMatchObject({ mode: 0o750, uid: 5, gid: 6 });
  const paths = async (depth) => (await volume.list("/", { depth })).map(({ path }) => path);
  expect([await paths(1), await paths(3)]).toEqual([["/a"], ["/a", "/a/b", "/a/b/file", "/a/c"]]);
});

test.each([
  ["PUT", "file", "path=/a/b/file", 409],
  ["PUT", "file", "path=/a/b/file&force=false", 409],
  ["PUT", "file", "path=/absent/file", 404],
  ["PUT", "file", "path=/a/b/file/below&force=true", 400],
  ["PUT", "file", "path=/a&force=true", 400],
  ["POST", "dir", "path=/a", 409],
  ["GET", "dir", "path=/a&depth=11", 400],
  ["GET", "dir", "path=/a/b/file", 400],
  ["GET", "file", "path=/a", 400],
  ["GET", "path", `path=/${"n".repeat(256)}`, 400],
  ["DELETE", "path", "path=/absent", 404],
  ["DELETE", "path", "path=/a/..", 400],
])("%s /%s?%s gives %i", async (method, route, query, status) => {
  expect(await content(method, route, query, method === "PUT" ? "x" : undefined))
    .toMatchObject({ status, body: { code: String(status) } });
});

test("a token opens only its own volume, and an API key opens none", async () => {
  const { token } = await Volume.create("other");
  for (const wrong of [token, server.apiKey, `9${volume.token}`]) {
    expect((await content("GET", "dir", "path=/", undefined, wrong)).status).toBe(401);
  }
});

test("Python's SDK streams a file in and out", async () => {
  const script = `
import io
from e2b import Volume
volume = Volume.connect("${volume.volumeId}")
volume.write_file("/big", io.BytesIO(b"x" * 5_000_000))
print(sum(map(len, volume.read_file("/big", format="stream"))), [each.name for each in Volume.list()])
volume.remove("/big")`;
  expect(await run([pythonPath(), "-c", script])).toBe("5000000 ['data', 'other']\n");
});

test.each([
  [{ name: "data" }, 400, "already exists"],
  [{ name: "huge", limitMB: 8_000_000 }, 507, "reserve"],
  [{ name: "both", limitMB: 16, mode: "ro" }, 400, "limitMB is for a shared volume"],
  [{ name: "clone", fromVolume: "data" }, 400, "only a drive can be cloned"],
])("a volume %j is refused", async (body, status, words) => {
  expect((await server.expect(status, "POST", "/volumes", body)).message).toContain(words);
});

test.each([
  [[["absent", "/v"]], "was not found"],
  [[["data", "v"]], "must be absolute"],
  [[["data", "/v/../w"]], "normal form"],
  [[["data", "/proc/v"]], "belongs to the system"],
  [[["data", "/v"], ["other", "/v"]], "used twice"],
  [[["data", "/v/w"], ["other", "/v"]], "overlaps"],
])("the mounts %j are refused", async (pairs, words) => {
  const volumeMounts = pairs.map(([name, path]) => ({ name, path }));
  expect((await server.expect(400, "POST", "/v2/sandboxes", { templateID: "base", volumeMounts })).message).toContain(
    words,
  );
});

test("brood volume copies a tree both ways, lists it and removes it", async () => {
  const [dir, bytes] = [scratchDir(), randomBytes(3 * 2 ** 20)];
  Deno.mkdirSync(`${dir}/tree/empty`, { recursive: true });
  Deno.writeFileSync(`${dir}/tree/run me`, bytes, { mode: 0o755 });
  expect(await brood("volume", "create", "files", "--size", "16MiB")).toBe("files");
  await brood("volume", "cp", `${dir}/tree`, "files:");
  expect(await brood.json("volume", "ls", "files:tree")).toMatchObject([
    { name: "empty" },
    { name: "run me", mode: 0o777 },
  ]);
  await brood("volume", "cp", "files:tree", `${dir}/back`);
  expect(sha256(Deno.readFileSync(`${dir}/back/run me`))).toBe(sha256(bytes));
  await brood("volume", "rm", "files:tree/empty");
  expect(await brood.json("volume", "ls", "files:tree")).toHaveLength(1);
  await brood("volume", "rm", "files", "other");
  expect(await brood.json("volume", "ls")).toMatchObject([{ name: "data", mode: "shared", sizeMB: 32 }]);
});
