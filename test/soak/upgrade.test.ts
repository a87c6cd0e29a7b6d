/** What the last release stored or left running, under this code. Run it when a format or envd's wire changes. */
import { Sandbox, Template, waitForFile } from "e2b";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { run } from "../../vmm/sys/run.ts";
import { unpackRelease } from "../released/release.ts";
import { footprintOf, processesOf } from "../support/footprint.ts";
import { addToCounter, forkAll, PATIENT, sh, startCounter } from "../support/guest.ts";
import { eventually, TestServer } from "../support/server.ts";

const undo = new AsyncDisposableStack();
/** One replaces the release under its running guests. The other opens a copy of what it left when it was stopped. */
const [upgraded, reopened] = [undo.use(new TestServer()), undo.use(new TestServer())];
/** What the release made, all of it for a team with a key of its own. */
const made = {};

const asTeam = (server) => ({ ...server.sdkOptions, ...PATIENT, apiKey: made.key });
const rereadData = (sbx) => sh(sbx, "sync; echo 3 >/proc/sys/vm/drop_caches; md5sum </data", { user: "root" });
const vmPidsOf = async (server) => (await processesOf(server)).filter(({ isVm }) => isVm).map(({ pid }) => pid);

/** Each line has a mount's id and device, so a filesystem that was mounted afresh has another. */
async function mountsOf({ runDir }) {
  return (await Deno.readTextFile("/proc/self/mountinfo")).split("\n").filter((line) => line.includes(runDir));
}

async function startWorking(value) {
  const sbx = await Sandbox.create({ ...asTeam(upgraded), metadata: { by: "release" }, envs: { MODE: "kept" } });
  await startCounter(sbx, value);
  const digest = await sh(sbx, "head -c 4M /dev/urandom | tee /data | md5sum; sync", { user: "root" });
  await sbx.files.write("unsynced", "only in memory");
  return { sbx, digest };
}

async function expectWhole(sbx, value, digest) {
  expect(await addToCounter(sbx, 0)).toBe(value);
  expect(await sbx.files.read("unsynced")).toBe("only in memory");
  expect(await rereadData(sbx)).toBe(digest);
}

/** New layers go on top of old ones, and the old envd gets the new handshake. */
async function expectLivesOn(sbx, value, digest) {
  await expectWhole(sbx, value, digest);
  expect(await sh(sbx, "echo $MODE")).toBe("kept");
  await addToCounter(sbx, 1);
  await sbx.pause();
  await sbx.connect(PATIENT);
  const [child] = await forkAll(sbx, 1);
  await expectWhole(child, value + 1, digest);
  expect(await sh(child, "echo $E2B_SANDBOX_ID")).toBe(child.sandboxId);
  await Promise.all([sbx.kill(), child.kill()]);
}

beforeAll(async () => {
  const release = undo.use(await unpackRelease());
  const command = upgraded.command;
  upgraded.command = release.commandOf("cli/main.ts");
  await upgraded.start({ seeded: false });
  made.key = (await upgraded.request("POST", "/api-keys", { name: "ci", team: "red" })).body.key;

  const template = Template().fromTemplate("base").runCmd("echo step >/home/user/step")
    .setStartCmd("echo started >/dev/shm/mark", waitForFile("/dev/shm/mark"));
  await Template.build(template, "built", { ...asTeam(upgraded), cpuCount: 1, memoryMB: 512 });
  made.paused = await startWorking(10);
  await made.paused.sbx.createSnapshot({ name: "prepared" });
  await addToCounter(made.paused.sbx, 10);
  await made.paused.sbx.pause();

  expect(await upgraded.stop()).toBe(0);
  reopened.dataDir = await Deno.makeTempDir({ prefix: "brood-" });
  await run(["cp", "--archive", `${upgraded.dataDir}/.`, reopened.dataDir]);

  await upgraded.start();
  made.running = await startWorking(30);
  made.vmPids = await vmPidsOf(upgraded);
  made.mounts = await mountsOf(upgraded);
  await upgraded.stop("SIGUSR2");
  upgraded.command = command;
  await Promise.all([upgraded.start(), reopened.start()]);
}, 1_800_000);
afterAll(() => undo.disposeAsync());

test("a sandbox that the release left running is adopted, on the storage that it had", async () => {
  expect(made.vmPids).toHaveLength(1);
  expect(await vmPidsOf(upgraded)).toContain(made.vmPids[0]);
  expect(made.mounts.join()).toContain("fuse");
  expect(await mountsOf(upgraded)).toEqual(expect.arrayContaining(made.mounts));
  expect((await made.running.sbx.getInfo()).state).toBe("running");
  await expectLivesOn(made.running.sbx, 30, made.running.digest);
});

describe.each([["upgraded in place", upgraded], ["stopped first", reopened]])("a data directory, %s", (_, server) => {
  test("keeps the team's key, and what is the team's", async () => {
    await server.request("POST", "/gc");
    const list = async (headers) => (await server.request("GET", "/v2/sandboxes", undefined, headers)).body;
    expect(await list({ "X-API-Key": made.key }))
      .toMatchObject([{ sandboxID: made.paused.sbx.sandboxId, state: "paused", metadata: { by: "release" } }]);
    expect(await list({})).toEqual([]);
  });

  test("resumes the paused sandbox", async () => {
    await expectLivesOn(await Sandbox.connect(made.paused.sbx.sandboxId, asTeam(server)), 20, made.paused.digest);
  });

  test("starts the snapshot", async () => {
    const sbx = await Sandbox.create("prepared", asTeam(server));
    await expectWhole(sbx, 10, made.paused.digest);
    await sbx.kill();
  });

  test("starts the built template, and base", async () => {
    const [built, base] = [await Sandbox.create("built", asTeam(server)), await Sandbox.create(asTeam(server))];
    expect(await sh(built, "cat step /dev/shm/mark")).toBe("step\nstarted");
    expect(await sh(base, "echo fresh")).toBe("fresh");
    await Promise.all([built.kill(), base.kill()]);
  });

  test("stops with no error logged, and nothing of either version left", async () => {
    expect(await server.stop()).toBe(0);
    expect(server.output).not.toMatch(/"level":"(error|fatal)"/);
    await eventually(async () => {
      expect(await processesOf(server)).toEqual([]);
      expect(await footprintOf(server)).toMatchObject({ cgroups: [], links: [], mounts: [], writable: [] });
    });
  });
});
