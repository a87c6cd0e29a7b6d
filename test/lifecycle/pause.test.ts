import { Sandbox, SandboxNotFoundError } from "e2b";
import { Buffer } from "node:buffer";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { broodWith } from "../cli/brood.ts";
import { flipBit } from "../storage/fixture.ts";
import { footprintOf, query, storedBytesOf, vmsOf } from "../support/footprint.ts";
import { addToCounter, PATIENT, sh, startCounter } from "../support/guest.ts";
import { eventually, SLOWDOWN, useServer } from "../support/server.ts";

const server = useServer({}, { killAfterEach: true });

const stateOf = async (sbx) => (await sbx.getInfo()).state;

test("memory, processes, open files and the disk go on after a pause", async () => {
  const sbx = await Sandbox.create({ ...PATIENT, envs: { COLOUR: "teal" } });
  await startCounter(sbx, 40);
  const reader = "echo unlinked >gone; exec 3<gone; rm gone; touch opened; read -r; cat <&3";
  const { pid } = await sbx.commands.run(reader, { background: true, stdin: true, timeoutMs: 0 });
  await eventually(async () => expect(await sbx.files.exists("opened")).toBe(true));

  expect(await sbx.pause()).toBe(true);
  expect(await sbx.pause()).toBe(false);
  expect(await sbx.isRunning()).toBe(false);
  await eventually(async () =>
    expect(await footprintOf(server)).toMatchObject({ vms: 0, jails: [], links: [], writable: [] })
  );

  await sbx.connect(PATIENT);
  expect(await addToCounter(sbx, 2)).toBe(42);
  expect(await sh(sbx, "echo $COLOUR")).toBe("teal");
  const handle = await sbx.commands.connect(pid, { timeoutMs: 0 });
  await sbx.commands.sendStdin(pid, "\n");
  expect((await handle.wait()).stdout).toBe("unlinked\n");
});

test("a paused sandbox does not expire by its old timer, and wakes to the right time", async () => {
  const sbx = await Sandbox.create(PATIENT);
  await sbx.setTimeout(3000 * SLOWDOWN);
  await sbx.pause();
  await sleep(5000 * SLOWDOWN);
  expect(await stateOf(sbx)).toBe("paused");
  expect((await server.request("POST", `/sandboxes/${sbx.sandboxId}/resume`, { timeout: 600 })).status).toBe(201);
  expect((await server.request("POST", `/sandboxes/${sbx.sandboxId}/resume`, {})).status).toBe(409);
  const askedMs = Date.now();
  expect(Number(await sh(sbx, "date +%s%3N"))).toBeGreaterThan(askedMs - 1500 * SLOWDOWN);
});

test("a pause of an idle 512 MiB guest stores under 16 MiB", async () => {
  const sbx = await Sandbox.create(PATIENT);
  expect((await sbx.getInfo()).memoryMB).toBe(512);
  await server.request("POST", "/gc");
  const before = await storedBytesOf(server);
  await sbx.pause();
  const storedMiB = (await storedBytesOf(server) - before) / 2 ** 20;
  console.log(`An idle pause stored ${storedMiB.toFixed(1)} MiB`);
  expect(storedMiB).toBeGreaterThan(0);
  expect(storedMiB).toBeLessThan(16);
});

test("a pause yields to an end that is already recorded, and keeps only the newest events", async () => {
  const [ended, busy] = [await Sandbox.create(PATIENT), await Sandbox.create(PATIENT)];
  await query(server, "update sandboxes set state = 'ended', end_reason = 'killed' where id = $1", ended.sandboxId);
  await expect(ended.pause()).rejects.toThrow(SandboxNotFoundError);
  expect([...(await vmsOf(server)).keys()]).toEqual([busy.sandboxId]);

  const hundred = "select jsonb_agg(jsonb_build_object('unixTimeMs', n, 'message', n)) from generate_series(1, 100) n";
  await query(server, `update sandboxes set events = (${hundred}) where id = $1`, busy.sandboxId);
  await busy.pause();
  const [{ events }] = await query(server, "select events from sandboxes where id = $1", busy.sandboxId);
  expect([events.length, events[0].message, events.at(-1).message]).toEqual([100, 2, "Paused"]);
});

test("a timeout pauses a sandbox that asked for it, and traffic wakes one that asked for that", async () => {
  const waking = await Sandbox.create({ ...PATIENT, lifecycle: { onTimeout: "pause", autoResume: true } });
  const sleeping = await Sandbox.create({ ...PATIENT, lifecycle: { onTimeout: "pause" } });
  await startCounter(waking, 7);
  await Promise.all([waking.setTimeout(1000), sleeping.setTimeout(1000)]);
  await eventually(async () => expect([await stateOf(waking), await stateOf(sleeping)]).toEqual(["paused", "paused"]));

  const [sum] = await Promise.all([addToCounter(waking, 1), waking.files.list("."), waking.files.list(".")]);
  expect(sum).toBe(8);
  await expect(sh(sleeping, "true")).rejects.toThrow();
  expect([await stateOf(waking), await stateOf(sleeping)]).toEqual(["running", "paused"]);
});

test("a disk-only pause keeps unsynced files, and boots afresh", async () => {
  const sbx = await Sandbox.create({ ...PATIENT, envs: { KEPT: "yes" } });
  await sh(sbx, "echo on disk >file; echo in memory >/dev/shm/file");
  await sbx.pause({ mode: "filesystem" });
  expect((await server.request("GET", `/sandboxes/${sbx.sandboxId}`)).body.pauseMode).toBe("filesystem");
  await sbx.connect(PATIENT);
  expect(await sh(sbx, "cat file; ls /dev/shm; echo $KEPT")).toBe("on disk\nyes");
});

test("a snapshot that cannot be restored is refused with the reason, and its disk still boots", async () => {
  const sbx = await Sandbox.create(PATIENT);
  await sh(sbx, "echo saved >file; sync");
  await sbx.pause();
  const alter = (path, value) =>
    query(
      server,
      `update snapshots set manifest = jsonb_set(manifest, '${path}', '${value}')
       where id = (select snapshot_id from sandboxes where id = $1) returning manifest`,
      sbx.sandboxId,
    );
  const connect = (body) => server.request("POST", `/v2/sandboxes/${sbx.sandboxId}/connect`, body);

  await alter("{version}", "3");
  expect((await connect({})).body).toMatchObject({ code: 422, message: expect.stringContaining("format version 3") });
  await alter("{version}", "1");
  const [{ manifest }] = await alter("{memory,origin,cpu}", "\"Other CPU\"");
  expect(manifest.memory).toMatchObject({
    guestKernel: expect.stringMatching(/^6\.12/),
    origin: { hypervisor: { version: expect.stringMatching(/^\d/) }, hostKernel: Deno.osRelease() },
  });
  expect((await connect({})).body).toMatchObject({
    code: 422,
    message: expect.stringMatching(/Other CPU.*memory: false/),
  });
  expect(await stateOf(sbx)).toBe("paused");

  expect((await connect({ memory: false })).status).toBe(201);
  expect(await sh(sbx, "cat file")).toBe("saved");
});

test("damage to a paused sandbox is named, never served, and leaves the rest of it usable", async () => {
  const sbx = await Sandbox.create(PATIENT);
  await sh(sbx, "echo balance=$((999 + 1)) >account; echo other >note; sync");
  await sbx.pause();
  const [{ manifest }] = await query(server, "select manifest from snapshots order by created_at desc limit 1");
  const [disk, memory] = [manifest.disk, manifest.memory].map(({ layers }) => layers.at(-1));
  const pathOf = (id) => `${server.dataDir}/layers/${id}`;
  const expectRefusal = async (id) => {
    const { status, body } = await server.request("POST", `/sandboxes/${sbx.sandboxId}/resume`, {});
    expect([status, body.message]).toEqual([500, expect.stringContaining(id)]);
    expect(await stateOf(sbx)).toBe("paused");
  };

  const brood = broodWith(() => ({ BROOD_DATA_DIR: server.dataDir }));
  expect(await brood.json("check", "--json")).toMatchObject([{ faults: [] }]);

  const whole = await Deno.readFile(pathOf(memory));
  const dataEnd = Number(new DataView(whole.buffer).getBigUint64(32, true));
  await Deno.writeFile(
    pathOf(memory),
    whole.map((byte, at) => at >= 4096 && at < dataEnd && at % 4096 === 0 ? ~byte : byte),
  );
  await expectRefusal(memory);
  await Deno.truncate(pathOf(memory), 8192);
  await expectRefusal(memory);
  await Deno.remove(pathOf(memory));
  await expectRefusal(memory);

  await flipBit(pathOf(disk), Buffer.from(await Deno.readFile(pathOf(disk))).indexOf("balance=1000") + 8);
  const { code, stdout } = await brood.attempt(["check"]);
  expect(code).toBe(1);
  expect(stdout).toMatch(new RegExp(`Layer ${disk} is damaged.*\\n  sandbox ${sbx.sandboxId} of`));
  expect(stdout).toMatch(new RegExp(`Layer ${memory} is missing.*\\n  sandbox ${sbx.sandboxId} of`));
  expect(stdout).toContain("Faults: 2.");
  const booted = await server.request("POST", `/sandboxes/${sbx.sandboxId}/connect`, { timeout: 600, memory: false });
  expect(booted.status).toBe(201);
  expect(await sh(sbx, "cat note; cat account 2>&1 || true")).toBe("other\ncat: account: Input/output error");
});
