import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { expectForksOver } from "../support/generations.ts";
import { addToCounter, forkAll, PATIENT, sh, startCounter } from "../support/guest.ts";
import { useServer } from "../support/server.ts";

const server = useServer({}, { killAfterEach: true });
const collect = () => server.request("POST", "/gc");

test("a counter in RAM forks 16 ways, and all is freed afterwards", () => expectForksOver(server, 1));

test("children are individuals, and their source keeps its id, deadline and commands", async () => {
  const source = await Sandbox.create({ ...PATIENT, metadata: { task: "t1" }, envs: { SEED: "5" } });
  await source.files.write("/etc/brood/after-restore.d/reseed", "#!/bin/sh\necho $E2B_SANDBOX_ID >/tmp/hook\n", {
    user: "root",
  });
  await sh(source, "chmod +x /etc/brood/after-restore.d/reseed", { user: "root" });
  const command = await source.commands.run("read -r line; echo got $line", {
    background: true,
    stdin: true,
    timeoutMs: 0,
  });
  const { endAt } = await source.getInfo();

  const family = [source, ...await forkAll(source, 2)];
  const details = await Promise.all(
    family.map(async ({ sandboxId }) => (await server.request("GET", `/sandboxes/${sandboxId}`)).body),
  );
  expect(details.map((detail) => detail.parentSandboxID)).toEqual([undefined, source.sandboxId, source.sandboxId]);
  expect(details.map((detail) => detail.metadata.task)).toEqual(["t1", "t1", "t1"]);
  expect(new Set(details.map((detail) => detail.envdAccessToken)).size).toBe(3);
  expect(details[0].endAt).toBe(endAt.toISOString());

  const random = await Promise.all(family.map((sbx) => sh(sbx, "head -c16 /dev/urandom | base64")));
  expect(new Set(random).size).toBe(3);
  for (const child of family.slice(1)) {
    expect(await sh(child, "echo $E2B_SANDBOX_ID $(</tmp/hook) $SEED")).toBe(`${child.sandboxId} ${child.sandboxId} 5`);
    const headers = {
      "E2b-Sandbox-Id": child.sandboxId,
      "E2b-Sandbox-Port": "49983",
      "X-Access-Token": details[0].envdAccessToken,
    };
    expect((await server.request("GET", "/envs", undefined, headers)).status).toBe(401);
  }
  await source.commands.sendStdin(command.pid, "it\n");
  expect((await command.wait()).stdout).toBe("got it\n");
});

test("a paused sandbox can be forked, and stays paused", async () => {
  const source = await Sandbox.create(PATIENT);
  await startCounter(source, 3);
  await source.pause();
  const [child] = await forkAll(source, 1);
  expect(await addToCounter(child, 1)).toBe(4);
  expect((await source.getInfo()).state).toBe("paused");
});

test("snapshots are named, listed and started from, and deleting one harms no child", async () => {
  const source = await Sandbox.create(PATIENT);
  await startCounter(source, 10);
  await source.files.write("file", "as it was");
  const named = await source.createSnapshot({ name: "prepared" });
  const unnamed = await source.createSnapshot();
  expect(named).toMatchObject({ snapshotId: "prepared:default", names: ["prepared:default"] });
  expect(await addToCounter(source, 100)).toBe(110);

  const listed = async (options) => (await Sandbox.listSnapshots(options).nextItems()).map((item) => item.snapshotId);
  expect(await listed({ sandboxId: source.sandboxId })).toEqual([unnamed.snapshotId, named.snapshotId]);
  expect(await listed({ name: "prepared" })).toEqual([named.snapshotId]);
  const pages = Sandbox.listSnapshots({ limit: 1 });
  expect([...await pages.nextItems(), ...await pages.nextItems()].map((item) => item.snapshotId)).toEqual(
    await listed(),
  );
  expect(pages.hasNext).toBe(false);

  const child = await Sandbox.create("prepared", PATIENT);
  await source.kill();
  for (const { snapshotId } of [named, unnamed]) expect(await Sandbox.deleteSnapshot(snapshotId)).toBe(true);
  expect(await Sandbox.deleteSnapshot(named.snapshotId)).toBe(false);
  await expect(Sandbox.create("prepared")).rejects.toThrow(/not found/);
  await collect();

  await child.pause();
  await collect();
  await child.connect(PATIENT);
  expect(await addToCounter(child, 1)).toBe(11);
  expect(await child.files.read("file")).toBe("as it was");
});

test("rollback returns a sandbox to its own snapshot, under the same id and token", async () => {
  const [sbx, stranger] = [await Sandbox.create(PATIENT), await Sandbox.create(PATIENT)];
  await startCounter(sbx, 1);
  await sbx.files.write("file", "good");
  const { snapshotId } = await sbx.createSnapshot();
  const rollBack = (who, snapshotID) => server.request("POST", `/sandboxes/${who.sandboxId}/rollback`, { snapshotID });
  expect((await rollBack(stranger, snapshotId)).status).toBe(400);
  expect((await rollBack(sbx, "absent")).status).toBe(404);

  for (const whilePaused of [false, true]) {
    expect(await addToCounter(sbx, 50)).toBe(51);
    await sbx.files.write("file", "bad");
    if (whilePaused) await sbx.pause();
    expect((await rollBack(sbx, snapshotId)).status).toBe(204);
    if (whilePaused) await sbx.connect(PATIENT);
    expect(await sh(sbx, "cat file; echo; echo $E2B_SANDBOX_ID")).toBe(`good\n${sbx.sandboxId}`);
  }
  expect(await addToCounter(sbx, 0)).toBe(1);
  await Sandbox.deleteSnapshot(snapshotId);
});

test("a disk-only snapshot leaves its source able to write", async () => {
  const sbx = await Sandbox.create(PATIENT);
  const { snapshotId } = await sbx.createSnapshot({ mode: "filesystem" });
  expect(await sh(sbx, "echo still >file; sync; cat file")).toBe("still");
  await Sandbox.deleteSnapshot(snapshotId);
});
