import { Sandbox, SandboxNotFoundError } from "e2b";
import { expect, test } from "vitest";
import { footprintOf, storedBytesOf, vmsOf } from "../support/footprint.ts";
import { addToCounter, forkAll, PATIENT, sh, startCounter } from "../support/guest.ts";
import { eventually, useServer } from "../support/server.ts";

// The server inherits this where it may not lower its score. Its VMs must inherit neither.
Deno.writeTextFileSync("/proc/self/oom_score_adj", "100");
const server = useServer({}, { killAfterEach: true });

test("the README's script runs", async () => {
  const sbx = await Sandbox.create();
  await sbx.files.write("hi.py", "print(6 * 7)");
  expect((await sbx.commands.run("python3 hi.py")).stdout).toBe("42\n");
});

test("the SDK creates, runs a command, pauses, resumes and forks 16 ways", async () => {
  const sbx = await Sandbox.create(PATIENT);
  await startCounter(sbx, 40);
  await sbx.pause();
  expect((await sbx.getInfo()).state).toBe("paused");
  await sbx.connect(PATIENT);
  expect(await addToCounter(sbx, 1)).toBe(41);
  const all = [sbx, ...await forkAll(sbx, 16)];
  expect(await Promise.all(all.map((each, i) => addToCounter(each, i)))).toEqual(all.map((_, i) => 41 + i));
});

test("sandboxes are restored from one snapshot, share its memory, and copy no image", async () => {
  const storedBefore = await storedBytesOf(server);
  const pair = [await Sandbox.create(PATIENT), await Sandbox.create(PATIENT)];
  await sh(pair[0], "echo mine >note; sync");
  expect(await pair[1].files.exists("note")).toBe(false);
  expect(await storedBytesOf(server) - storedBefore).toBeLessThan(8 * 2 ** 20);

  // The kernel's log starts at boot, so guests that never booted have the same one, to the microsecond.
  const logs = await Promise.all(pair.map((sbx) => sh(sbx, "dmesg | head -300 | md5sum", { user: "root" })));
  expect(logs[1]).toBe(logs[0]);

  const mappings = await Promise.all([...(await vmsOf(server)).values()].map(async ({ pid }) => {
    const lines = (await Deno.readTextFile(`/proc/${pid}/maps`)).trim().split("\n").map((line) => line.split(/ +/));
    const size = ([range]) => parseInt(range.split("-")[1], 16) - parseInt(range, 16);
    const [, mode, , device, inode] = lines.filter((line) => line[4] !== "0").sort((a, b) => size(b) - size(a))[0];
    return { mode, device, inode };
  }));
  expect(mappings).toEqual([{ ...mappings[0], mode: "rw-p" }, mappings[0]]);
});

test("each VM has its own network namespace, cgroup and unprivileged uid", async () => {
  await Promise.all([Sandbox.create(PATIENT), Sandbox.create(PATIENT)]);
  const pids = [...(await vmsOf(server)).values()].map(({ pid }) => pid);
  const statuses = await Promise.all(pids.map((pid) => Deno.readTextFile(`/proc/${pid}/status`)));
  for (const status of statuses) expect(status).toMatch(/^Uid:(\t[1-9]\d{8,})\1{3}$[^]*^CapEff:\t0+$/m);

  const distinct = async (of) => new Set(await Promise.all([server.pid, ...pids].map(of))).size;
  for (const pid of pids) expect(Number(await Deno.readTextFile(`/proc/${pid}/oom_score_adj`))).toBe(0);
  expect(await distinct((pid) => Deno.readLink(`/proc/${pid}/ns/net`))).toBe(3);
  expect(await distinct((pid) => Deno.readTextFile(`/proc/${pid}/cgroup`))).toBe(3);
  expect(await distinct(async (pid) => /^Uid:.*/m.exec(await Deno.readTextFile(`/proc/${pid}/status`))[0])).toBe(3);
});

test("kill and expiry leave nothing behind", async () => {
  const before = await eventually(async () => {
    const footprint = await footprintOf(server);
    expect(footprint.links).toEqual([]);
    return footprint;
  });
  const [killed, expiring] = [await Sandbox.create(PATIENT), await Sandbox.create(PATIENT)];
  await sh(killed, "echo data >file; sync");
  expect((await footprintOf(server)).vms).toBe(2);

  expect(await killed.kill()).toBe(true);
  expect(await Sandbox.kill(killed.sandboxId)).toBe(false);
  await expiring.setTimeout(1000);
  await eventually(async () => expect(await footprintOf(server)).toEqual(before));
  await expect(expiring.getInfo()).rejects.toThrow(SandboxNotFoundError);
  expect(await expiring.isRunning()).toBe(false);
});
