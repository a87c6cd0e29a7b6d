import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { AuthenticationError, InvalidArgumentError, NotFoundError, TimeoutError } from "e2b";
import { expect, test } from "vitest";
import { decode, encode } from "../../envd/sys/bytes.ts";
import { CONTROL_PORT, GUEST_LINK, TUNNEL_PORT } from "../../envd/wire.ts";
import { ListRequestSchema, ListResponseSchema } from "../../openapi/generated/process_pb.ts";
import { eventually } from "../support/server.ts";
import { LONG, useGuest } from "./guest.ts";

const guest = useGuest({ envs: { SHARED: "sandbox", SHADOWED: "sandbox" } });
const { sh } = guest;

function background(command, options = {}) {
  return guest.sandbox.commands.run(command, { background: true, ...LONG, ...options });
}

function expectGone(pid) {
  return eventually(async () => expect(await guest.sandbox.files.exists(`/proc/${pid}`)).toBe(false));
}

function expectRunning(commandLine, count) {
  return eventually(async () => expect(await sh(`pgrep -c -xf '${commandLine}' || true`)).toBe(`${count}\n`));
}

function start(request, headers?) {
  return Array.fromAsync(guest.start(request, headers));
}

test("a command reports both streams and how it ended", async () => {
  await expect(sh("echo out; echo err > /dev/stderr; exit 3")).rejects
    .toMatchObject({ stdout: "out\n", stderr: "err\n", exitCode: 3, error: "exit status 3" });
  await expect(sh("kill -SEGV $$")).rejects.toMatchObject({ exitCode: -1, error: "signal: segmentation fault" });
});

test("a command inherits nothing of envd's", async () => {
  const status = await sh("exec cat /proc/self/status");
  for (
    const line of ["Uid:(\t1000){4}", "Gid:(\t1000){4}", "Umask:\t0022", "SigIgn:\t0+", "SigBlk:\t0+", "CapPrm:\t0+"]
  ) {
    expect(status).toMatch(new RegExp(`^${line}$`, "m"));
  }
  const rest = await sh("id -Gn; pwd; date +%Z; cat /proc/self/oom_score_adj; echo $(ls /proc/self/fd)");
  expect(rest).toBe("user sudo\n/home/user\nUTC\n0\n0 1 2 3\n");
});

test("variables are layered, and a chosen PATH outlasts /etc/profile", async () => {
  const profile = "sed -i '1i PATH=/usr/bin:/bin' /etc/profile";
  await sh(profile, { user: "root" });
  const envs = { SHADOWED: "a 'b'\n$c é", PATH: "/opt/x:/usr/bin" };
  const pairs = (await sh("env -0", { envs })).split("\0").filter(Boolean).map((pair) => pair.split(/=(.*)/s, 2));
  const { PWD: _pwd, SHLVL: _level, _: _last, ...env } = Object.fromEntries(pairs);
  const { sandboxId, templateId } = await guest.sandbox.getInfo();
  const sandboxEnv = { SHARED: "sandbox", E2B_SANDBOX: "true", E2B_SANDBOX_ID: sandboxId, E2B_TEMPLATE_ID: templateId };
  const login = { HOME: "/home/user", USER: "user", LOGNAME: "user", SHELL: "/bin/bash", LANG: "C.UTF-8" };
  expect(env).toEqual({ ...login, ...sandboxEnv, ...envs });
  expect(await (await guest.fetch("/envs")).json()).toEqual({ ...sandboxEnv, SHADOWED: "sandbox" });
});

test("users go by name or by number", async () => {
  expect(await sh("id -u; pwd", { user: "root" })).toBe("0\n/root\n");
  expect(await sh("id -G; pwd", { user: "nobody" })).toBe("65534\n/\n");
  expect(await sh("id -u; id -G", { user: "4321:77", cwd: "/tmp" })).toBe("4321\n77\n");
  await expect(sh("true", { user: "stranger" })).rejects.toThrow(AuthenticationError);
});

test("what cannot run is refused with the reason", async () => {
  await expect(sh("true", { cwd: "/missing" })).rejects.toThrow("cwd '/missing' does not exist");
  await expect(sh("true", { cwd: "/root" })).rejects.toThrow("Permission denied");
  await expect(sh("true\0")).rejects.toThrow(InvalidArgumentError);
  await expect(sh("true", { envs: { "A=B": "" } })).rejects.toThrow("invalid environment variable");
  await expect(sh(`: ${"x".repeat(200_000)}`)).rejects.toThrow("Argument list too long");
  expect(await start({ process: { cmd: "nonesuch" } })).toMatchObject([{ error: { code: "invalid_argument" } }]);
  expect(await guest.rpc("process.Process/List", "{")).toMatchObject({
    status: 400,
    body: { code: "invalid_argument" },
  });
});

test("input arrives in order, by SendInput and by StreamInput", async () => {
  const { commands } = guest.sandbox;
  const cat = await background("cat", { stdin: true });
  const large = "x".repeat(300_000);
  await commands.sendStdin(cat.pid, large);
  const input = commands.streamInput(cat.pid, LONG);
  for (const word of ["one ", "two"]) input.send(word);
  await eventually(() => expect(cat.stdout.slice(-3)).toBe("two"));
  await input.close();
  await commands.closeStdin(cat.pid);
  expect((await cat.wait()).stdout).toBe(`${large}one two`);
  await expect(commands.sendStdin(cat.pid, "late")).rejects.toThrow(NotFoundError);
});

test("a kill ends the whole process group", async () => {
  const { commands } = guest.sandbox;
  const parent = await background("sleep 600 & echo $!; wait");
  await eventually(() => expect(parent.stdout).toMatch(/\n/));
  expect(await commands.list()).toMatchObject([{ pid: parent.pid, cmd: "/bin/bash" }]);
  await expect(commands.sendStdin(parent.pid, "x")).rejects.toThrow("stdin is not enabled");

  const headers = { "Content-Type": "application/proto" };
  const body = toBinary(ListRequestSchema, create(ListRequestSchema));
  const binary = await guest.fetch("/process.Process/List", { method: "POST", headers, body });
  expect(fromBinary(ListResponseSchema, await binary.bytes()).processes[0].pid).toBe(parent.pid);

  expect(await commands.kill(parent.pid)).toBe(true);
  expect(await commands.list()).toEqual([]);
  await expect(parent.wait()).rejects.toMatchObject({ exitCode: -1, error: "signal: killed" });
  await expectGone(parent.stdout.trim());
  expect(await commands.kill(parent.pid)).toBe(false);
});

test("a deadline ends the process group, even with nobody attached", async () => {
  const parent = await background("sleep 601 & wait", { timeoutMs: 4000 });
  await parent.disconnect();
  await expectGone(parent.pid);
  await eventually(async () => expect(await sh("pgrep -c -xf 'sleep 601' || true")).toBe("0\n"));
  await expect(sh("sleep 600", { timeoutMs: 500 })).rejects.toThrow(TimeoutError);
});

test("a kill, a SIGTERM and a deadline reach children in other process groups and sessions", async () => {
  const { commands } = guest.sandbox;
  const script = "setsid sleep 902 & timeout 600 sleep 902 | tail";
  await sh("setsid sleep 903 >/dev/null 2>&1 &");
  const endings = [
    [LONG, (pid) => commands.kill(pid)],
    [LONG, (pid) => guest.rpc("process.Process/SendSignal", { process: { pid }, signal: "SIGNAL_SIGTERM" })],
    [{ timeoutMs: 10_000 }, () => {}],
  ];
  for (const [options, end] of endings) {
    const { pid } = await background(script, options);
    await expectRunning("sleep 902", 2);
    await end(pid);
    await expectRunning("sleep 902", 0);
  }
  await expectRunning("sleep 903", 1);
});

test("a terminal's jobs end with its kill, and outlive its exit", async () => {
  const { pty } = guest.sandbox;
  for (const [job, left] of [["sleep 904", 0], ["sleep 905", 1]]) {
    const terminal = await pty.create({ cols: 80, rows: 24, onData() {}, ...LONG });
    await pty.sendInput(terminal.pid, encode(`${job} &\n`));
    await expectRunning(job, 1);
    await (left ? pty.sendInput(terminal.pid, encode("exit\n")) : pty.kill(terminal.pid));
    await expectGone(terminal.pid);
    await expectRunning(job, left);
  }
});

test("what a command leaves running outlives it, and may go on printing", async () => {
  const launcher = await background("(until [ -e go ]; do sleep 0.1; done; seq 99999 && touch printed) &");
  await expectGone(launcher.pid);
  await guest.sandbox.commands.kill(launcher.pid);
  expect((await launcher.wait()).exitCode).toBe(0);
  await guest.sandbox.files.write("go", "");
  await eventually(() => guest.sandbox.files.getInfo("printed"));
});

test("a quiet stream gets keepalives, and a tag selects its command", async () => {
  const frames = start({ process: { cmd: "sleep", args: ["600"] }, tag: "nap" }, { "Keepalive-Ping-Interval": "0.05" });
  await eventually(async () => expect(await guest.sandbox.commands.list()).toMatchObject([{ tag: "nap" }]));
  await sh("sleep 0.2");
  await guest.rpc("process.Process/SendSignal", { process: { tag: "nap" }, signal: "SIGNAL_SIGTERM" });
  const [first, second, ...rest] = await frames;
  expect([first.event.start.pid > 0, second]).toEqual([true, { event: { keepalive: {} } }]);
  expect(rest.slice(-2)).toMatchObject([{ event: { end: { status: "signal: terminated" } } }, {}]);
});

test("a terminal has a size, job control and any number of readers", async () => {
  const { pty } = guest.sandbox;
  const screens = ["", ""];
  const showOn = (i) => (bytes) => void (screens[i] += decode(bytes));
  const terminal = await pty.create({ cols: 91, rows: 17, onData: showOn(0), ...LONG });
  const type = (text) => pty.sendInput(terminal.pid, encode(text));
  await type("stty size; sh -c 'echo nap$((1+1)); exec sleep 600'\n");
  await eventually(() => expect(screens[0]).toMatch(/17 91\s+nap2/));
  await pty.connect(terminal.pid, { onData: showOn(1), ...LONG });
  await type("\x03");
  await eventually(() => expect(screens[0]).toMatch(/\^C.*\$ $/s));
  await pty.resize(terminal.pid, { cols: 120, rows: 40 });
  await expect(guest.sandbox.commands.closeStdin(terminal.pid)).rejects.toThrow("Ctrl+D");
  await type("stty size; exit 7\n");
  await expect(terminal.wait()).rejects.toMatchObject({ exitCode: 7 });
  await eventually(() => expect(screens).toEqual(Array(2).fill(expect.stringContaining("40 120"))));
});

test("only /health and preflights are open without the token", async () => {
  const headers = { "X-Access-Token": "wrong", "Origin": "https://app.example" };
  expect(await guest.rpc("process.Process/List", {}, headers)).toMatchObject({ body: { code: "unauthenticated" } });
  for (const path of ["/envs", "/metrics", "/files?path=.bashrc"]) {
    expect(await (await guest.fetch(path, { headers })).json()).toMatchObject({ code: 401 });
    expect(await (await guest.fetch(path, { headers: { "X-Access-Token": "" } })).json()).toMatchObject({ code: 401 });
  }
  expect((await guest.fetch("/health", { headers })).status).toBe(204);
  const preflight = await guest.fetch("/files", { method: "OPTIONS", headers });
  expect([preflight.status, preflight.headers.get("Access-Control-Allow-Origin")]).toEqual([204, "*"]);
});

test("the host's ports refuse callers inside the guest", async () => {
  const urls = [CONTROL_PORT, TUNNEL_PORT].flatMap((port) => [`127.0.0.1:${port}`, `${GUEST_LINK.address}:${port}`]);
  const targets = urls.map((url) => `${url}/thaw-disk`).join(" ");
  expect(await sh(`curl -s -d '{}' -w '%{http_code} %{size_download},' ${targets} || true`)).toBe("000 0,".repeat(4));
});

test("a server is reached on any address of the guest", async () => {
  await guest.sandbox.files.write("site/index.html", "hello");
  const added = ["203.0.113.5/32", "2001:db8::5/128", "fe80::5/64"];
  await sh(added.map((address) => `ip address add ${address} dev lo`).join(" && "), { user: "root" });
  const hosts = ["127.0.0.1", "[::1]", "127.0.1.1", "127.9.8.7", "203.0.113.5", "[2001:db8::5]", "[fe80::5%lo]"];
  for (const [index, host] of hosts.entries()) {
    const port = `${8101 + index}`;
    await sh(`/.brood/bin/busybox httpd -h site -p '${host}:${port}'`);
    expect(await (await guest.fetch("/", { headers: { "E2b-Sandbox-Port": port } })).text(), host).toBe("hello");
  }
});

test("metrics describe the guest", async () => {
  const metrics = await (await guest.fetch("/metrics")).json();
  const { cpuCount, memoryMB } = await guest.sandbox.getInfo();
  expect(metrics.cpu_count).toBe(cpuCount);
  expect(metrics.mem_total_mib / memoryMB).toSatisfy((share) => share > 0.8 && share <= 1);
  expect(metrics.mem_used).toSatisfy((bytes) => bytes > 0 && bytes < metrics.mem_total);
  expect(metrics.disk_used).toSatisfy((bytes) => bytes > 0 && bytes < metrics.disk_total);
});

test("commands and files work in an image with no shell and no users", async () => {
  const root = { user: "root" };
  await guest.sandbox.files.remove("/usr/bin/bash");
  expect(await sh("readlink /proc/$$/exe")).toBe("/usr/bin/dash\n");
  for (const path of ["/usr/bin/sh", "/etc/passwd", "/etc/group"]) await guest.sandbox.files.remove(path, root);
  expect(await sh("readlink /proc/$$/exe; id -u", root)).toBe("/.brood/bin/busybox\n0\n");
  await guest.sandbox.files.write("/new/file", "x", { user: "77" });
  expect(await guest.sandbox.files.getInfo("/new/file", root)).toMatchObject({ owner: "77", group: "root" });
});
