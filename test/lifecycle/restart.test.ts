import { Sandbox } from "e2b";
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { killIfAlive } from "../../vmm/jails/cgroup.ts";
import { unmountBelow } from "../../vmm/sys/mounts.ts";
import { footprintOf, processesOf, vmsOf } from "../support/footprint.ts";
import { addToCounter, PATIENT, sh, startCounter } from "../support/guest.ts";
import { eventually, TestServer, useServer } from "../support/server.ts";

const server = useServer({ BROOD_SPARE_VMS: "1" }, { killAfterEach: true });

const detailOf = async (sbx) => (await server.request("GET", `/sandboxes/${sbx.sandboxId}`)).body;
const terminationOf = async (sbx) => (await server.request("GET", `/sandboxes/${sbx.sandboxId}/termination`)).body;

test("a stop pauses every sandbox and leaves nothing, and they resume unchanged", async () => {
  const sbx = await Sandbox.create({
    ...PATIENT,
    metadata: { run: "7" },
    envs: { MODE: "train" },
    lifecycle: { onTimeout: "pause", autoResume: true },
  });
  const other = await Sandbox.create(PATIENT);
  await startCounter(sbx, 5);
  const { endAt: _, ...before } = await detailOf(sbx);

  expect(await server.stop("SIGINT")).toBe(0);
  await eventually(async () => {
    expect(await processesOf(server)).toEqual([]);
    expect(await footprintOf(server)).toEqual({ vms: 0, cgroups: [], jails: [], links: [], mounts: [], writable: [] });
  });
  expect(existsSync(server.runDir)).toBe(false);

  await server.start();
  expect((await other.getInfo()).state).toBe("paused");
  await sbx.connect(PATIENT);
  expect(await detailOf(sbx)).toMatchObject(before);
  expect(await addToCounter(sbx, 1)).toBe(6);
  expect(await sh(sbx, "echo $MODE")).toBe("train");
});

test("a stop during creates keeps only the sandboxes whose ids it gave out", async () => {
  const creates = Array.from({ length: 5 }, () => server.request("POST", "/v2/sandboxes", { templateID: "base" }));
  await Promise.race(creates);
  const stopped = server.stop();
  const answers = await Promise.all(creates);
  expect(await stopped).toBe(0);
  await server.start();
  const idsOf = (sandboxes) => sandboxes.map(({ sandboxID }) => sandboxID).sort();
  expect(idsOf((await server.request("GET", "/v2/sandboxes")).body)).toEqual(idsOf(answers.map(({ body }) => body)));
});

test.each(["SIGUSR2", "SIGKILL"])("after %s the VMs run on, and the next server adopts them", async (signal) => {
  const [sbx, dying] = [await Sandbox.create(PATIENT), await Sandbox.create(PATIENT)];
  await startCounter(sbx, 20);
  const vms = await vmsOf(server);

  await server.stop(signal);
  Deno.kill(vms.get(dying.sandboxId).pid, "SIGKILL");
  await server.start();
  expect(await vmsOf(server)).toEqual(new Map([[sbx.sandboxId, vms.get(sbx.sandboxId)]]));
  expect((await terminationOf(dying)).reason).toBe("host_fault");
  expect(await addToCounter(sbx, 1)).toBe(21);

  await sbx.pause();
  await sbx.connect(PATIENT);
  expect(await addToCounter(sbx, 1)).toBe(22);
});

test("after the loss of every process, what was acknowledged is whole", async () => {
  const [paused, running] = [await Sandbox.create(PATIENT), await Sandbox.create(PATIENT)];
  await Promise.all([startCounter(paused, 100), startCounter(running, 200)]);
  await paused.files.write("file", "unsynced");
  const { snapshotId } = await running.createSnapshot();
  await paused.pause();

  await server.stop("SIGKILL");
  await eventually(async () => {
    const left = await processesOf(server);
    for (const { pid } of left) killIfAlive(pid);
    expect(left).toEqual([]);
  });
  await unmountBelow(server.runDir);
  await server.start();

  expect((await terminationOf(running)).reason).toBe("host_fault");
  await paused.connect(PATIENT);
  expect(await addToCounter(paused, 1)).toBe(101);
  expect(await paused.files.read("file")).toBe("unsynced");
  expect(await addToCounter(await Sandbox.create(snapshotId, PATIENT), 1)).toBe(201);
});

test("a second server is refused the same data directory, or the same port, and harms nothing", async () => {
  const sbx = await Sandbox.create(PATIENT);
  const twin = Object.assign(new TestServer(), { dataDir: server.dataDir });
  await expect(twin.start()).rejects.toThrow(`Another Brood server is using ${server.dataDir}`);
  await using rival = new TestServer({ BROOD_LISTEN: new URL(server.url).host });
  await expect(rival.start({ seeded: false })).rejects.toThrow(/in use/);
  expect(await sh(sbx, "echo fine")).toBe("fine");
});
