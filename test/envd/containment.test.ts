/** Commands that take all they can harm only commands, and envd lives to say so. */
import { NotEnoughSpaceError } from "e2b";
import { afterEach, beforeAll, expect, test } from "vitest";
import { eventually } from "../support/server.ts";
import { LONG, useGuest } from "./guest.ts";

const guest = useGuest();
const { sh } = guest;
let envdPid;

beforeAll(async () => {
  envdPid = await sh("echo $PPID");
});

afterEach(async () => {
  expect(await sh("echo $PPID")).toBe(envdPid);
});

test("a memory hog is killed, and told why", async () => {
  const { memoryMB } = await guest.sandbox.getInfo();
  await expect(sh(`exec dd if=/dev/zero of=/dev/null bs=${memoryMB - 80}M count=1`)).rejects
    .toMatchObject({ exitCode: -1, error: "signal: killed (out of memory)" });
  expect(await guest.sandbox.files.read("/sys/fs/cgroup/commands/memory.events")).toMatch(/^oom [1-9]/m);
  expect(await guest.sandbox.files.read(`/proc/${envdPid.trim()}/oom_score_adj`)).toBe("-1000\n");
});

test("a fork bomb leaves room for other commands, and one kill ends it", async () => {
  const { commands, files } = guest.sandbox;
  const limit = Number(await files.read("/sys/fs/cgroup/commands/0/pids.max"));
  expect(limit).toBeLessThan(Number(await files.read("/sys/fs/cgroup/commands/pids.max")));
  // An emulator takes minutes to reach the real limit.
  await files.write("/sys/fs/cgroup/commands/0/pids.max", "60", { user: "root" });
  const bomb = await commands.run("bomb() { bomb | bomb & }; bomb; sleep 600 & wait", { background: true, ...LONG });
  await eventually(() => expect(bomb.stderr).toContain("Resource temporarily unavailable"));
  expect(await sh("echo alive | cat")).toBe("alive\n");
  await bomb.kill();
  await eventually(async () => expect(await files.read("/sys/fs/cgroup/commands/pids.current")).toBe("0\n"));
});

test("output that nobody reads neither blocks the command nor fills envd", async () => {
  const { commands, files } = guest.sandbox;
  const flood = await commands.run("read; head -c 40M /dev/zero; echo end", { background: true, stdin: true, ...LONG });
  await flood.disconnect();
  await commands.sendStdin(flood.pid, "\n");
  await eventually(async () => expect(await commands.list()).toEqual([]), 150_000);
  const { stdout } = await (await commands.connect(flood.pid, LONG)).wait();
  expect(stdout.slice(-5)).toBe("\0end\n");
  expect(stdout.length).toSatisfy((length) => length > 1_000_000 && length <= 2 ** 20);
  const status = await files.read(`/proc/${envdPid.trim()}/status`);
  expect(Number(/VmHWM:\s+(\d+)/.exec(status)[1])).toBeLessThan(80 * 1024);
});

test("a stalled reader holds a command back until another comes, and is then dropped", async () => {
  const { commands, files } = guest.sandbox;
  const stalled = guest.start({ process: { cmd: "sh", args: ["-c", "head -c 32M /dev/zero; touch flooded"] } });
  const { pid } = (await stalled.next()).value.event.start;
  await eventually(() => sh("grep -q pipe_write /proc/$(pgrep -x head)/wchan && ss -Htn | awk '$3 > 0' | grep -q ."));
  expect(await files.exists("flooded")).toBe(false);
  await (await commands.connect(pid, LONG)).wait();
  expect(await files.exists("flooded")).toBe(true);
  expect((await Array.fromAsync(stalled)).at(-1)).toMatchObject({ error: { code: "resource_exhausted" } });
});

test("a full disk is reported as such, and can be emptied again", async () => {
  const { files } = guest.sandbox;
  await sh("for size in 1G 64M 4M 256K 4K; do while fallocate -l $size /fill.$((i++)); do :; done; done", {
    user: "root",
  });
  await expect(files.write("too-much", "x".repeat(3_000_000))).rejects.toThrow(NotEnoughSpaceError);
  expect(await sh("echo alive")).toBe("alive\n");
  await files.remove("/fill.0");
  await files.write("too-much", "x".repeat(3_000_000));
});

test("init restarts an envd that dies, and the new one still wants the token", async () => {
  await expect(sh("kill -9 $PPID", { user: "root" })).rejects.toThrow();
  const formerPid = envdPid;
  envdPid = await eventually(() => sh("echo $PPID"));
  expect(envdPid).not.toBe(formerPid);
  expect(await sh("echo $E2B_SANDBOX_ID")).toBe(`${guest.sandbox.sandboxId}\n`);
  expect((await guest.fetch("/envs", { headers: { "X-Access-Token": "" } })).status).toBe(401);
});
