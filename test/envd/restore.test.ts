/** What a guest's processes and their clients see of a pause or a fork. */
import { Sandbox } from "e2b";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { eventually, useServer } from "../support/server.ts";
import { LONG, sh } from "./guest.ts";

const server = useServer({}, { killAfterEach: true });

const BACKGROUND = { background: true, ...LONG };

function numbersIn(text) {
  return text.split("\n").filter(Boolean).map(Number);
}

test("a reader that pauses cut off gets every line once", async () => {
  const sandbox = await Sandbox.create(LONG);
  // At this pace the host delays its acknowledgements, so the guest is often waiting for one.
  const count = "i=0; until read -t 0.02; do echo $((i++)); done";
  let reader = await sandbox.commands.run(count, { ...BACKGROUND, stdin: true });
  let received = "";
  for (let round = 0; round < 5; round++) {
    await eventually(() => expect(numbersIn(reader.stdout).length).toBeGreaterThan(40));
    await sandbox.pause();
    await expect(reader.wait()).rejects.toThrow();
    received += reader.stdout;
    await sandbox.connect(LONG);
    reader = await sandbox.commands.connect(reader.pid, LONG);
  }
  await eventually(() => expect(reader.stdout).toContain("\n"));
  await sandbox.commands.sendStdin(reader.pid, "\n".repeat(8));
  const [early, late] = [numbersIn(received), numbersIn((await reader.wait()).stdout)];
  expect(late[0]).toBeGreaterThan(0);
  expect([...early, ...late]).toEqual([...Array(late.at(-1) + 1).keys()]);
});

test("an upload goes on through a capture of the disk alone, which freezes it", async () => {
  const sandbox = await Sandbox.create(LONG);
  let [isCaptured, sent] = [false, ""];
  async function* lines() {
    for (let i = 0; !isCaptured; i++, await sleep(5)) {
      sent += `${i}\n`;
      yield new TextEncoder().encode(`${i}\n`);
    }
  }
  const uploaded = sandbox.files.write("growing", ReadableStream.from(lines()));
  await eventually(() => sandbox.files.getInfo("growing"));
  const snapshot = await server.request("POST", `/sandboxes/${sandbox.sandboxId}/snapshots`, { memory: false });
  isCaptured = true;
  await uploaded;
  expect([snapshot.status, await sandbox.files.read("growing")]).toEqual([201, sent]);
});

test("unread output reaches a fork and its source once each, even from a command that has ended", async () => {
  const parent = await Sandbox.create(LONG);
  const script = "echo read; read; echo unread; echo >&2 oops; touch printed; read; echo $(cat whoami); exit 4";
  const first = await parent.commands.run(script, { ...BACKGROUND, stdin: true });
  const { pid } = first;
  await eventually(() => expect(first.stdout).toBe("read\n"));
  await first.disconnect();
  await sh(parent, "true");
  await parent.commands.sendStdin(pid, "\n");
  await eventually(() => parent.files.getInfo("printed"));

  for (const sandbox of [...await parent.fork(LONG), parent]) {
    await sandbox.files.write("whoami", sandbox.sandboxId);
    await sandbox.commands.sendStdin(pid, "\n");
    await eventually(async () => expect(await sandbox.commands.list()).toEqual([]));
    const collect = async () => (await sandbox.commands.connect(pid, LONG)).wait();
    await expect(collect()).rejects
      .toMatchObject({ stdout: `unread\n${sandbox.sandboxId}\n`, stderr: "oops\n", exitCode: 4 });
    await expect(collect()).rejects.toMatchObject({ stdout: "", stderr: "", exitCode: 4 });
  }
});

test("forks have their own id, token and random numbers", async () => {
  const parent = await Sandbox.create(LONG);
  const seen = new Set();
  // Clones that shared a generator would draw overlapping runs of one sequence.
  const script =
    "echo $E2B_SANDBOX_ID; for i in {1..100}; do read uuid < /proc/sys/kernel/random/uuid; echo $uuid; done";
  for (const sandbox of await parent.fork({ count: 2, ...LONG })) {
    const [id, ...uuids] = (await sh(sandbox, script)).trim().split("\n");
    expect(id).toBe(sandbox.sandboxId);
    for (const value of [sandbox.envdAccessToken, ...uuids]) seen.add(value);
  }
  expect(seen.size).toBe(202);
});

test("a fork drops the streams that it inherits, and the source keeps them", async () => {
  const parent = await Sandbox.create(LONG);
  const flood = await parent.commands.run("read; head -c 1000000 /dev/zero; touch done", {
    ...BACKGROUND,
    stdin: true,
  });
  const [child] = await parent.fork(LONG);
  // Only the connection that carries this very command is left.
  expect(await sh(child, "ss -Htn state established")).toMatch(/^[^\n]+\n$/);
  await child.commands.sendStdin(flood.pid, "\n");
  await eventually(() => child.files.getInfo("done"));
  await parent.commands.sendStdin(flood.pid, "\n");
  expect((await flood.wait()).stdout).toHaveLength(1_000_000);
});

test("a pause moves the wall clock on, but not the clock of deadlines", async () => {
  const PAUSED_MS = 5000;
  const sandbox = await Sandbox.create(LONG);
  const uptimeMs = async () => 1000 * parseFloat(await sandbox.files.read("/proc/uptime"));
  const [startMs, uptimeAtStartMs] = [Date.now(), await uptimeMs()];
  await sandbox.pause();
  await sleep(PAUSED_MS);
  await sandbox.connect(LONG);
  expect(await uptimeMs() - uptimeAtStartMs).toBeLessThan(Date.now() - startMs - PAUSED_MS + 100);
  const earliestMs = Date.now();
  const guestMs = Number(await sh(sandbox, "date +%s%3N"));
  expect(guestMs).toSatisfy((ms) => ms > earliestMs - PAUSED_MS / 2 && ms <= Date.now() + 100);
});

test("hooks run in order before a restore returns, and one that hangs is cut off", async () => {
  const parent = await Sandbox.create(LONG);
  const hooks = {
    "1-fails": "exit 1",
    "2-reseeds": "echo $E2B_SANDBOX_ID $USER >> /tmp/log",
    "3-hangs": "echo hanging >> /tmp/log; exec sleep 600",
    "4-too-late": "echo late >> /tmp/log",
  };
  const directory = "/etc/brood/after-restore.d";
  const files = Object.entries(hooks).map(([name, line]) => ({
    path: `${directory}/${name}`,
    data: `#!/bin/sh\n${line}`,
  }));
  await parent.files.write(files);
  await sh(parent, `chmod +x ${directory}/*; touch ${directory}/0-not-executable`);
  const [child] = await parent.fork(LONG);
  expect(await sh(child, "cat /tmp/log; pgrep -c sleep || true")).toBe(`${child.sandboxId} root\nhanging\n0\n`);
});
