/** A server in the test's own process, whose host can be looked into and made to fail. */
import { eq } from "drizzle-orm";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { BuildCache } from "../../api/builds/cache.ts";
import { builds, sandboxes } from "../../api/db/schema/index.ts";
import { createApp } from "../../api/http/app.ts";
import { createLogger } from "../../api/log.ts";
import { readSettings } from "../../cli/read-settings.ts";
import { startServer } from "../../cli/server.ts";
import packageJson from "../../package.json" with { type: "json" };
import { KERNEL_ARGUMENTS } from "../../vmm/index.ts";
import { runInGuest } from "../../vmm/machines/guest-commands.ts";
import { GuestControl } from "../../vmm/runners/guest-control.ts";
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

function killHypervisorOf(id) {
  const { pid, exited } = jailOf(id);
  Deno.kill(pid, "SIGKILL");
  return once(exited, "abort");
}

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
  // A stopped hypervisor holds the guest before its first instruction.
  const jail = await host.parts.runners.spawn(base.shape, host.origin.hypervisor.version, "restore");
  Deno.kill(jail.pid, "SIGSTOP");
  vi.spyOn(host.processes, "forRestore").mockResolvedValueOnce(jail);
  const routes = () => run(["nsenter", `--net=${jail.slot.namespacePath}`, "ip", "route", "show", "default"]);
  host.ready.setTargets([{ manifest: base, count: 1 }]);
  // The server would restock it from its settings.
  vi.spyOn(host.ready, "setTargets").mockReturnValue();
  await eventually(async () => expect(await routes()).toMatch(/^blackhole default\s*$/));
  Deno.kill(jail.pid, "SIGCONT");
  await eventually(() => expect(host.ready.size).toBe(1));
  const id = await create({ network: { denyOut: [DENIED] } });
  expect([host.ready.counts.hits, jailOf(id)?.id]).toEqual([1, jail.id]);
  expect(await routes()).toMatch(/^default via/);
  expect(await rulesOf(jailOf(id))).toContain(DENIED);
  vi.restoreAllMocks();
  await host.ready.close();
});

test("the proxy is told a sandbox's traffic token, awake or asleep, and its host mask", async () => {
  const network = { allowPublicTraffic: false, maskRequestHost: "inner" };
  const { sandboxID, trafficAccessToken } = (await tryCreate({ network, autoResume: { enabled: true } })).body;
  const locate = () => api.sandboxes.locator.locate(sandboxID, { wake: false, linkHeaders: {} });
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

test("a guest whose freeze fails halfway runs on", async () => {
  const machine = api.sandboxes.running.machineOf(await create());
  const { runner } = machine.jail;
  const freeze = (...args) => runner.freeze(...args).then(() => Promise.reject(new Error("flush failed")));
  machine.jail.runner = new Proxy(runner, { get: (_, name) => name === "freeze" ? freeze : runner[name] });
  await expect(machine.freeze()).rejects.toThrow("flush failed");
  expect(machine.isFrozen).toBe(false);
  expect(await runInGuest(machine, { command: "exit 7", user: "root" })).toBe(7);
});

test("a stopped envd holds up neither a capture of the disk for good, nor the end of its VM at all", async () => {
  const machine = api.sandboxes.running.machineOf(await create());
  await runInGuest(machine, { command: "echo kept >/note; sync", user: "root" });
  runInGuest(machine, { command: "kill -STOP $PPID", user: "root" }).catch(() => {});
  const patient = machine.guest;
  const hasty = new GuestControl(machine.address, machine.gone, 3000);
  await eventually(() => expect(hasty.setClock(3000)).rejects.toThrow("no answer"));

  const guest = vi.spyOn(machine, "guest", "get").mockReturnValue(hasty);
  const { guestTimeoutMs } = host.parts;
  host.parts.guestTimeoutMs = 3000;
  onTestFinished(() => void (host.parts.guestTimeoutMs = guestTimeoutMs));
  await expect(machine.capture({ memory: false, needsFlush: true })).rejects.toThrow("no answer");
  using capture = await machine.capture({ memory: false });
  expect(capture.manifest.disk.layers).toHaveLength(base.disk.layers.length + 1);

  guest.mockReturnValue(patient);
  const waiting = machine.capture({ memory: false }).catch((error) => error.message);
  await machine.destroy();
  expect(await waiting).toContain("destroyed");
});

test("adoption thaws a guest that a transition left frozen", async () => {
  const id = await create();
  const { running } = api.sandboxes;
  const machine = running.machineOf(id);
  await machine.freeze();
  running.delete(id);
  await api.sandboxes.upkeep.adopt();
  expect([running.ids.includes(id), machine.isFrozen]).toEqual([true, false]);
});

test("adoption sweeps a jail and a disk that have no VM", async () => {
  const jail = await host.parts.runners.spawn(base.shape, host.origin.hypervisor.version, "restore");
  onTestFinished(() => jail.destroy());
  await host.storage.openDisk(jail.id, [], 2 ** 20);
  await host.machines.adoptAll();
  expect(await host.parts.jails.ids()).toEqual([]);
  expect((await host.storage.holdings()).map(({ owner }) => owner)).not.toContain(jail.id);
});

const detailOf = async (id) => (await call("GET", `/sandboxes/${id}`)).body;
const terminationOf = async (id) => (await call("GET", `/sandboxes/${id}/termination`)).body;
const machineOf = (id) => api.sandboxes.running.machineOf(id);

async function inGuest(id, script) {
  let printed = "";
  const command = ["/bin/sh", "-c", script];
  await runInGuest(machineOf(id), { command, user: "root", onOutput: (text) => printed += text });
  return printed.trim();
}

async function pausedOnce(fields?) {
  const id = await create({ timeout: 3600, ...fields });
  await inGuest(id, "echo saved >/dev/shm/state");
  await call("POST", `/sandboxes/${id}/pause`);
  await call("POST", `/v2/sandboxes/${id}/connect`, { timeout: 3600 });
  await inGuest(id, "echo later >/dev/shm/state");
  return id;
}

test("a sandbox that pauses on timeout goes back to its last pause when its VM is lost, and its fork does not", async () => {
  const id = await pausedOnce({ autoPause: true });
  const [{ sandbox: { sandboxID: child } }] = (await call("POST", `/sandboxes/${id}/fork`, { timeout: 3600 })).body;
  for (const lost of [id, child]) await killHypervisorOf(lost);
  expect(await detailOf(id)).toMatchObject({
    state: "paused",
    pauseMode: "full",
    reverted: { to: expect.any(String) },
  });
  expect((await call("GET", `/v2/sandboxes/${id}/logs?level=warn`)).body.logs).toMatchObject([
    { message: expect.stringContaining("its VM was lost") },
  ]);
  expect(await terminationOf(child)).toMatchObject({ reason: "host_fault" });
  expect(await terminationOf(child)).not.toHaveProperty("snapshotID");

  await call("POST", "/gc");
  await call("POST", `/v2/sandboxes/${id}/connect`);
  expect(await inGuest(id, "cat /dev/shm/state")).toBe("saved");
});

test("any other ends, and its record names its last pause for as long as it lasts", async () => {
  const id = await pausedOnce();
  await killHypervisorOf(id);
  const { reason, snapshotID } = await terminationOf(id);
  expect([reason, snapshotID]).toEqual(["host_fault", expect.any(String)]);
  await call("POST", "/gc");
  const heir = await create({ templateID: snapshotID });
  expect(await inGuest(heir, "cat /dev/shm/state")).toBe("saved");

  // A record outlasts those of its descendants.
  await call("DELETE", `/sandboxes/${heir}`);
  for (const each of [heir, id]) {
    await api.db.update(sandboxes).set({ endAt: new Date(0) }).where(eq(sandboxes.id, each));
    await call("POST", "/gc");
  }
  expect((await tryCreate({ templateID: snapshotID })).status).toBe(404);
});

test("a host fault does not free an idempotency key", async () => {
  const request = { caller: { teamId: "default" }, body: { templateID: "base", timeout: 3600 }, idempotencyKey: "k" };
  const { id } = await api.sandboxes.create(request);
  await killHypervisorOf(id);
  expect(await api.sandboxes.create(request)).toMatchObject({ id, endReason: "host_fault" });
});

test.each([
  ["killed", (id) => call("DELETE", `/sandboxes/${id}`)],
  ["timed_out", (id) => api.db.update(sandboxes).set({ endAt: new Date() }).where(eq(sandboxes.id, id))],
])("a sandbox is %s although its guest holds up a pause and its rules will not load", async (reason, end) => {
  const id = await create({ timeout: 3600 });
  const machine = machineOf(id);
  vi.spyOn(machine, "setEgress").mockRejectedValue(new Error("nft failed"));
  const capture = vi.spyOn(machine, "capture").mockImplementation(async () => {
    await once(machine.gone, "abort");
    throw machine.gone.reason;
  });
  const pause = call("POST", `/sandboxes/${id}/pause`, { memory: false });
  await eventually(() => expect(capture).toHaveBeenCalled());
  await end(id);
  expect((await pause).status).toBe(404);
  expect((await terminationOf(id)).reason).toBe(reason);
});

test("a VM whose row has vanished is ended", async () => {
  const id = await create({ timeout: 3600 });
  const { gone } = machineOf(id);
  await api.db.delete(sandboxes).where(eq(sandboxes.id, id));
  await eventually(() => expect(gone.aborted).toBe(true));
});

test("a sandbox reports the envd in its memory, and warns of a domain that restricts nothing", async () => {
  const id = await create({ network: { allowOut: ["example.com"], denyOut: ["0.0.0.0/0"] } });
  await api.db.update(sandboxes).set({ envdVersion: "0.6.1" }).where(eq(sandboxes.id, id));
  const { snapshotID } = (await call("POST", `/sandboxes/${id}/snapshots`)).body;
  expect((await call("POST", `/v2/sandboxes/${id}/connect`)).body).not.toHaveProperty("warnings");

  const network = { allowOut: ["example.com"] };
  const { body } = await tryCreate({ templateID: snapshotID, network });
  expect(body).toMatchObject({ envdVersion: "0.6.1", warnings: [expect.stringContaining("0.0.0.0/0")] });
  expect((await call("GET", `/v2/sandboxes/${body.sandboxID}/logs?level=warn`)).body.logs).toHaveLength(1);
  expect((await call("PUT", `/sandboxes/${id}/network`, network)).headers.get("X-Warning")).toBe(body.warnings[0]);
});

test("a build is refused a snapshot's name, and a tagging without tags", async () => {
  await call("POST", `/sandboxes/${await create()}/snapshots`, { name: "prepared" });
  expect((await call("POST", "/v3/templates", { name: "prepared" })).body)
    .toMatchObject({ code: 409, message: "A snapshot is already named \"prepared\"" });
  expect((await call("POST", "/templates/tags", { target: "prepared", tags: [] })).status).toBe(400);
});

test("a built-in template is stale once the kernel's arguments or the release have changed", async () => {
  const built = await api.templates.resolve("default", "base");
  const isCurrentWith = (object, key, value) => {
    const before = object[key];
    object[key] = value;
    const isCurrent = api.templates.builtIns.isCurrent(built);
    object[key] = before;
    return isCurrent;
  };
  expect({
    same: isCurrentWith(packageJson, "version", packageJson.version),
    release: isCurrentWith(packageJson, "version", "99.0.0"),
    kernel: isCurrentWith(KERNEL_ARGUMENTS, 0, "console=hvc0"),
  }).toEqual({ same: true, release: false, kernel: false });
});

test("a base that has lost a layer is unhealthy until it is rebuilt, and a failed boot names it", async () => {
  const start = vi.spyOn(host, "start").mockRejectedValue(new DOMException("too slow", "TimeoutError"));
  const logged = vi.spyOn(api.log, "error");
  await Deno.remove(host.layers.path(base.memory.deviceState));
  await eventually(async () => expect((await call("GET", "/health")).status).toBe(503));
  expect((await tryCreate()).body).toMatchObject({ code: 503, message: expect.stringContaining("base: too slow") });
  expect(logged).toHaveBeenCalledWith(
    { template: "base", err: expect.objectContaining({ message: "too slow" }) },
    expect.any(String),
  );
  start.mockRestore();
  await eventually(async () => expect((await call("GET", "/health")).status).toBe(204), 170_000);
  expect(await inGuest(await create(), "echo fine")).toBe("fine");
});
