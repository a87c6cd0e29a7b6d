/** A template whose disk has systemd. One sandbox lives through all the tests. */
import { Sandbox, Template } from "e2b";
import { beforeAll, expect, test, vi } from "vitest";
import { forkAll, PATIENT, sh } from "../support/guest.ts";
import { eventually, useServer } from "../support/server.ts";

vi.setConfig({ testTimeout: 600_000, hookTimeout: 900_000 });

const service = (lines) => `[Service]\n${lines}\n[Install]\nWantedBy=multi-user.target\n`;
const UNITS = {
  "slow.service": service("ExecStartPre=sleep 5\nExecStart=sh -c 'echo slow is up; : >/tmp/slow; exec sleep inf'"),
  "broken.service": service("Type=oneshot\nExecStart=false"),
  "watched.service": service(
    "WatchdogSec=20\nNotifyAccess=all\nExecStart=sh -c 'while :; do systemd-notify WATCHDOG=1; sleep 4; done'",
  ),
  "tick.service": "[Service]\nExecStart=sh -c 'echo >>/run/ticks'\n",
  "tick.timer": "[Timer]\nOnBootSec=1\nOnUnitActiveSec=5\nAccuracySec=1\n[Install]\nWantedBy=timers.target\n",
};

useServer();
const log = [];
let sandbox;
const asRoot = (command, target = sandbox) => sh(target, command, { user: "root" });

beforeAll(async () => {
  const writes = Object.entries(UNITS).map(([name, text]) => `echo ${btoa(text)} | base64 -d >${name}`);
  const template = Template().fromTemplate("docker").runCmd([
    "cd /etc/systemd/system",
    ...writes,
    "systemctl enable --no-reload slow broken watched tick.timer",
    "systemctl mask --no-reload docker docker.socket containerd",
    "echo kept >/tmp/from-build",
  ], { user: "root" });
  const onBuildLogs = ({ message }) => log.push(message);
  await Template.build(template, "units", { cpuCount: 1, memoryMB: 512, onBuildLogs, ...PATIENT });
  sandbox = await Sandbox.create("units", PATIENT);
});

test("enabled units run in the snapshot, in the world of commands, and the build names the broken one", async () => {
  expect(await sh(sandbox, "cat /proc/1/comm /tmp/slow /tmp/from-build; hostname")).toBe("systemd\nkept\nsandbox");
  expect(await sh(sandbox, "journalctl --unit slow --output cat")).toContain("slow is up");
  expect(log.filter((line) => line.includes("has not started") && !line.includes("tick")))
    .toEqual([expect.stringContaining("broken.service")]);
  expect(await asRoot("systemctl stop slow; systemctl is-active slow; systemctl start slow; systemctl is-active slow"))
    .toBe("inactive\nactive");
});

test("a pause that outlasts a watchdog, and a fork, restart no unit and stop no timer", async () => {
  const state = (target) => sh(target, "systemctl show -p MainPID,ActiveState watched slow systemd-journald");
  const before = await state(sandbox);
  await sandbox.pause();
  await new Promise((resolve) => setTimeout(resolve, 22_000));
  await sandbox.connect(PATIENT);
  const [child] = await forkAll(sandbox, 1);
  await asRoot("rm -f /run/ticks; until [ -e /run/ticks ]; do sleep 1; done", child);
  expect(await state(child)).toBe(before);
  expect(await sh(child, "systemctl list-timers --no-legend")).not.toContain("apt-daily");
  await child.kill();
});

test("envd outlives a unit that takes all memory, a new systemd, and another target", async () => {
  const envdPid = await sh(sandbox, "echo $PPID");
  expect(await asRoot("systemd-run --wait tail /dev/zero 2>&1 || true")).toContain("oom-kill");
  await asRoot("systemctl daemon-reexec && systemctl isolate emergency.target");
  expect(await sh(sandbox, "echo $PPID")).toBe(envdPid);
  await expect(sh(sandbox, "exec tail /dev/zero")).rejects.toMatchObject({ error: expect.stringContaining("memory") });
  await expect(asRoot("kill -9 $PPID")).rejects.toThrow();
  expect(await eventually(() => sh(sandbox, "echo $PPID"))).not.toBe(envdPid);
});

test("a disk that says so boots without it", async () => {
  await asRoot("mkdir -p /etc/brood; : >/etc/brood/no-systemd");
  await sandbox.pause({ mode: "filesystem" });
  await sandbox.connect(PATIENT);
  expect(await sh(sandbox, "cat /proc/1/comm")).toBe("init");
});
