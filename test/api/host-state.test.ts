/** A server in the test's own process, whose host can be looked into and made to fail. */
import { existsSync, readFileSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { BuildCache } from "../../api/builds/cache.ts";
import { builds } from "../../api/db/schema/index.ts";
import { createApp } from "../../api/http/app.ts";
import { createLogger } from "../../api/log.ts";
import { readSettings } from "../../cli/read-settings.ts";
import { startServer } from "../../cli/server.ts";
import { layersOf } from "../../vmm/snapshots/manifest.ts";
import { VmmError } from "../../vmm/sys/errors.ts";
import { run } from "../../vmm/sys/run.ts";
import { cgroupsOf } from "../support/footprint.ts";
import { CACHE_DIR } from "../support/programs.ts";
import { eventually, seedDataDir, TestServer } from "../support/server.ts";

const DENIED = "203.0.113.7";
const scratch = new TestServer();
let server, api, host, app, base;

beforeAll(async () => {
  scratch.dataDir = await Deno.makeTempDir({ prefix: "brood-" });
  await seedDataDir(scratch.dataDir);
  const own = { BROOD_LISTEN: "127.0.0.1:0", BROOD_DATA_DIR: scratch.dataDir, BROOD_CACHE_DIR: CACHE_DIR };
  const settings = await readSettings({ env: { ...scratch.settings, ...own }, warn: console.error });
  server = await startServer(settings, createLogger("silent"));
  ({ api } = server);
  ({ host } = api);
  app = createApp(api);
  base = (await api.templates.resolve("default", "base")).manifest;
});

afterEach(async () => {
  vi.restoreAllMocks();
  for (const { sandboxID } of (await call("GET", "/v2/sandboxes")).body) {
    await call("DELETE", `/sandboxes/${sandboxID}`);
  }
});

afterAll(async () => {
  await server?.stop();
  await scratch[Symbol.asyncDispose]();
});

async function call(method, path, body?) {
  const init = { method, headers: { "X-API-Key": server.rootKey }, body: JSON.stringify(body) };
  const response = await app.request(path, init);
  return { status: response.status, headers: response.headers, body: await response.json().catch(() => undefined) };
}

const tryCreate = (fields = {}) => call("POST", "/v2/sandboxes", { templateID: "base", ...fields });
const create = async (fields?) => (await tryCreate(fields)).body.sandboxID;
const jailOf = (id) => api.sandboxes.running.machineOf(id).jail;

/** Read from the kernel, and not through a transition, which would mend them first. */
const rulesOf = ({ slot }) => run(["nsenter", `--net=${slot.namespacePath}`, "nft", "list chain ip slot forward"]);
const CLOSED = /daddr 0\.0\.0\.0\/0 goto refuse/;

test("a policy is in the rules after a create, a replacement, a resume and a fork", async () => {
  const id = await create({ allow_internet_access: false });
  expect(await rulesOf(jailOf(id))).toMatch(CLOSED);
  await call("PUT", `/sandboxes/${id}/network`, { denyOut: [DENIED] });
  expect(await rulesOf(jailOf(id))).toContain(DENIED);
  await call("POST", `/sandboxes/${id}/pause`);
  await call("POST", `/v2/sandboxes/${id}/connect`);
  expect(await rulesOf(jailOf(id))).toContain(DENIED);
  const [{ sandbox }] = (await call("POST", `/sandboxes/${id}/fork`)).body;
  expect(await rulesOf(jailOf(sandbox.sandboxID))).toContain(DENIED);
});

test("a guest in the ready pool first runs with no network, and then with its sandbox's policy", async () => {
  const start = host.machines.start.bind(host.machines);
  const firstRules = Promise.withResolvers();
  vi.spyOn(host.machines, "start").mockImplementationOnce(async (request) => {
    const machine = await start(request);
    firstRules.resolve(await rulesOf(machine.jail));
    return machine;
  });
  host.ready.setTargets([{ manifest: base, count: 1 }]);
  // The server would restock it from its settings.
  vi.spyOn(host.ready, "setTargets").mockReturnValue();
  expect(await firstRules.promise).toMatch(CLOSED);
  await eventually(() => expect(host.ready.size).toBe(1));
  const id = await create({ network: { denyOut: [DENIED] } });
  expect(host.ready.counts.hits).toBe(1);
  expect(await rulesOf(jailOf(id))).toContain(DENIED);
  vi.restoreAllMocks();
  await host.ready.close();
});

test("the proxy is told a sandbox's traffic token, awake or asleep, and its host mask", async () => {
  const network = { allowPublicTraffic: false, maskRequestHost: "inner" };
  const { sandboxID, trafficAccessToken } = (await tryCreate({ network, autoResume: { enabled: true } })).body;
  const locate = () => api.sandboxes.locate(sandboxID, { wake: false, linkHeaders: {} });
  expect(trafficAccessToken).toEqual(expect.any(String));
  expect(await locate()).toMatchObject({ kind: "local", trafficAccessToken, maskRequestHost: "inner" });
  await call("POST", `/sandboxes/${sandboxID}/pause`);
  expect(await locate()).toMatchObject({ kind: "sleeping", trafficAccessToken });
});

test("a VM runs within limits on its memory and its threads", async () => {
  const { id, pid } = jailOf(await create());
  const dirs = (await cgroupsOf(scratch)).filter((dir) => dir.endsWith(id));
  const limit = (...names) =>
    Number(readFileSync(dirs.flatMap((dir) => names.map((name) => `${dir}/${name}`)).find(existsSync), "utf8"));
  expect(limit("memory.max", "memory.limit_in_bytes")).toBeLessThan(4 * base.shape.memoryMiB * 2 ** 20);
  expect(limit("pids.max")).toBeLessThan(1000);
  for (const dir of dirs) expect(readFileSync(`${dir}/cgroup.procs`, "utf8").split("\n")).toContain(`${pid}`);
});

test("nothing is recorded unless it is on stable storage", async () => {
  const id = await create();
  const sync = vi.spyOn(host.layers, "sync").mockRejectedValue(new Error("fsync failed"));
  expect((await call("POST", `/sandboxes/${id}/pause`)).status).toBe(500);
  expect((await call("GET", `/sandboxes/${id}`)).body.state).toBe("running");
  expect(sync).toHaveBeenCalledWith(expect.arrayContaining([...base.disk.layers, ...base.memory.layers]));
  expect((await call("POST", `/sandboxes/${id}/snapshots`)).status).toBe(500);
  expect((await call("GET", "/snapshots")).body).toEqual([]);

  using hold = host.layers.hold(layersOf(base));
  const cache = new BuildCache(api, { teamId: "default", templateId: null }, hold);
  await expect(cache.keep("step", base)).rejects.toThrow("fsync failed");
  expect(await cache.find("step")).toBeUndefined();

  const [{ recipe }] = await api.db.select().from(builds);
  await api.db.update(builds).set({ recipe: "stale" });
  onTestFinished(() => api.db.update(builds).set({ recipe }).then(() => {}));
  // A restored guest stands for the one that would take many seconds to boot and warm up.
  vi.spyOn(host, "start").mockImplementation(async (request) => {
    const machine = await host.machines.start({ ...request, manifest: base });
    vi.spyOn(machine.guest, "ask").mockResolvedValue();
    return machine;
  });
  await expect(api.templates.resolve("default", "base").then(() => "built")).rejects.toThrow("fsync failed");
  expect(await api.db.select().from(builds)).toHaveLength(1);
});

test("a start waits in its team's queue, and one that is turned away is told to retry", async () => {
  const id = await create();
  await call("POST", `/sandboxes/${id}/pause`);
  const admit = vi.spyOn(host.admission, "admit").mockRejectedValue(new VmmError("busy", "The queue is full"));
  for (const { status, headers } of [await tryCreate(), await call("POST", `/v2/sandboxes/${id}/connect`)]) {
    expect([status, headers.get("Retry-After"), headers.get("Should-Retry")]).toEqual([429, "1", "true"]);
  }
  expect(admit.mock.calls.map(([tenant]) => tenant)).toEqual(["default", "default"]);
});

test("nothing is started or uploaded once the disk is down to its reserve", async () => {
  const { templateID } = (await call("POST", "/v3/templates", { name: "uploads" })).body;
  const { url } = (await call("GET", `/templates/${templateID}/files/abc`)).body;
  vi.spyOn(host.layers, "reserveBytes", "get").mockReturnValue(2 ** 60);
  expect([(await tryCreate()).status, (await call("PUT", url, "files")).status]).toEqual([507, 507]);
});

test("adoption thaws a guest that a transition left frozen", async () => {
  const id = await create();
  const { running } = api.sandboxes;
  const machine = running.machineOf(id);
  await machine.freeze();
  running.delete(id);
  await api.sandboxes.adopt();
  expect([running.ids.includes(id), machine.isFrozen]).toEqual([true, false]);
});

test("adoption sweeps a jail and a disk that have no VM", async () => {
  const jail = await host.parts.jails.create({ memoryBytes: 2 ** 26, vcpus: 1 });
  onTestFinished(() => host.parts.jails.destroy(jail));
  await host.storage.openDisk(jail.id, [], 2 ** 20);
  await host.machines.adoptAll();
  expect(await host.parts.jails.ids()).toEqual([]);
  expect((await host.storage.holdings()).map(({ owner }) => owner)).not.toContain(jail.id);
});
