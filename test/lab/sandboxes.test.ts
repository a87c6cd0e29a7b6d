/** The production form, through the official SDK. A server is slow to start here, so one sandbox lives through all. */
import { Sandbox, Template } from "e2b";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { namesIn } from "../../vmm/sys/files.ts";
import { run } from "../../vmm/sys/run.ts";
import { SITE, startInternet } from "../support/internet.ts";
import { eventually, SLOWDOWN, TestServer } from "../support/server.ts";
import { hostMemoryInUse } from "./host-memory.ts";
import { release } from "./installed-firecracker.ts";
import { dataDirWithLinkedDisks } from "./linked-disks.ts";

const MIB = 2 ** 20;
const LIFETIME = { timeoutMs: 3_600_000 };
const COUNTER = "mkfifo /tmp/ask /tmp/answer; n=0; while :; do read < /tmp/ask; echo $((++n)) > /tmp/answer; done";
const COUNT = "echo > /tmp/ask; cat /tmp/answer";

/** Seccomp mode 2 is a filter, which only a build of Firecracker for musl embeds, as its makers' releases are. */
const PRODUCTION_FORM = { program: "firecracker", seccompModes: ["2"], isRoot: false, isJailed: true, isOnUblk: true };

const hypervisor = Deno.env.get("BROOD_HYPERVISOR") ?? (release ? "firecracker" : "qemu");
const onFirecracker = hypervisor !== "qemu";
/** An emulated host is slow to start QEMU, and `test/lifecycle` forks that widely. */
const FORKS = onFirecracker ? 16 : 2;

describe(`a sandbox on ${hypervisor} and ublk`, () => {
  const undo = new AsyncDisposableStack();
  let server, sandbox;

  async function sh(script, target = sandbox) {
    const { stdout } = await target.commands.run(script, { user: "root", timeoutMs: 0 });
    return stdout.trim();
  }

  async function startCounter(target) {
    await (await target.commands.run(COUNTER, { user: "root", background: true, timeoutMs: 0 })).disconnect();
    await sh("until [ -p /tmp/answer ]; do sleep 0.2; done", target);
  }

  async function pauseAndResume(target = sandbox) {
    await target.pause();
    await eventually(async () => expect(await vmPids()).toEqual([]));
    await target.connect(LIFETIME);
  }

  async function vmPids() {
    const list = `cat /sys/fs/cgroup/brood-${server.instanceId}/*/cgroup.procs 2> /dev/null || true`;
    return (await run(["sh", "-c", list])).split("\n").filter(Boolean);
  }

  beforeAll(async () => {
    undo.defer((await startInternet()).stop);
    server = undo.use(new TestServer({ BROOD_HYPERVISOR: hypervisor, BROOD_DISK_TRANSPORT: "ublk" }));
    server.dataDir = await dataDirWithLinkedDisks();
    await server.start();
  });
  afterAll(() => undo.disposeAsync());

  // First, since it needs the host to itself.
  test.runIf(onFirecracker)("runs, pauses, resumes and forks with 2 vCPUs, jailed and under seccomp", async () => {
    const options = { ...server.sdkOptions, requestTimeoutMs: 60_000 * SLOWDOWN };
    await Template.build(Template().fromTemplate("base"), "two", { ...options, cpuCount: 2, memoryMB: 512 });
    const source = await Sandbox.create("two", { ...options, ...LIFETIME });
    onTestFinished(() => server.killSandboxes());
    // Each vCPU in turn asks the counter, which lives in memory alone.
    const countOnBoth = (target) => sh(`for cpu in 0 1; do taskset -c $cpu sh -c '${COUNT}'; done`, target);
    const expectVms = async (count) => {
      const forms = await Promise.all((await vmPids()).map(formOf));
      expect(forms).toEqual(Array(count).fill({ ...PRODUCTION_FORM, vcpus: 2 }));
    };

    await startCounter(source);
    expect(await countOnBoth(source)).toBe("1\n2");
    await expectVms(1);
    await pauseAndResume(source);
    expect(await countOnBoth(source)).toBe("3\n4");
    await expectVms(1);

    // Sixteen of these swamp the lab's one CPU. The guest below forks that widely.
    const children = await source.fork({ count: 2, ...LIFETIME });
    expect(children.filter((child) => child instanceof Error)).toEqual([]);
    for (const each of [...children, source]) expect(await countOnBoth(each)).toBe("5\n6");
    await expectVms(3);
  }, 120_000 * SLOWDOWN);

  test("is created and runs commands", async () => {
    sandbox = await Sandbox.create({ ...server.sdkOptions, ...LIFETIME, requestTimeoutMs: 60_000 * SLOWDOWN });
    await sandbox.files.write("/home/user/hi.py", "print(6 * 7)");
    expect(await sh("python3 /home/user/hi.py")).toBe("42");
    const [pid] = await vmPids();
    expect(await Deno.readTextFile(`/proc/${pid}/comm`)).toMatch(onFirecracker ? "firecracker" : "qemu");
    expect(await Deno.readTextFile(`/proc/${pid}/status`)).not.toMatch(/^Uid:\t0\t/m);
    const descriptors = await run(["sh", "-c", `stat --dereference --format=%F /proc/${pid}/fd/*`]);
    expect(descriptors).toContain("block special file");
  });

  test("pauses and resumes three times, with its memory, processes and disk intact", async () => {
    await startCounter(sandbox);
    for (let round = 1; round <= 3; round++) {
      const files = `/dev/shm/memory${round} /root/disk${round}`;
      await sh(`head -c 1M /dev/urandom | tee ${files} > /dev/null; md5sum ${files} >> /root/sums`);
      await pauseAndResume();
      expect(await sh(`md5sum --quiet --check /root/sums; ${COUNT}`)).toBe(String(round));
    }
    expect(await sh("sync; echo 1 > /proc/sys/vm/drop_caches; md5sum --check /root/sums | grep -c OK")).toBe("6");
  });

  test(`forks ${FORKS} ways, into individuals that cost the host little`, async ({ annotate }) => {
    const next = Number(await sh(COUNT)) + 1;
    const before = await hostMemoryInUse();
    const children = await sandbox.fork({ count: FORKS, ...LIFETIME });
    expect(children.filter((child) => child instanceof Error)).toEqual([]);
    const random = new Set();
    for (const child of children) {
      const probe = `${COUNT}; echo $E2B_SANDBOX_ID >> /root/ids; cat /root/ids /proc/sys/kernel/random/uuid`;
      const lines = (await sh(probe, child)).split("\n");
      random.add(lines.pop());
      expect(lines).toEqual([String(next), child.sandboxId]);
    }
    expect(random.size).toBe(FORKS);
    if (onFirecracker) { for (const pid of await vmPids()) expect(await formOf(pid)).toMatchObject(PRODUCTION_FORM); }

    const eachMiB = (await hostMemoryInUse() - before) / FORKS / MIB;
    await annotate(`Each idle fork takes ${eachMiB.toFixed(1)} MiB of the host, its share of what is common included`);
    await Promise.all(children.map((child) => child.kill()));
    expect(await sh(`${COUNT}; ls /root | grep -c ids || true`)).toBe(`${next}\n0`);
    if (onFirecracker) expect(eachMiB).toBeLessThanOrEqual(15);
  });

  test.runIf(onFirecracker)("gives the host back most of 256 MiB that it frees", async ({ annotate }) => {
    const [pid] = await vmPids();
    const ownMiB = async () =>
      Number(/^RssAnon:\s*(\d+)/m.exec(await Deno.readTextFile(`/proc/${pid}/status`))[1]) / 1024;
    await sh("mount -t tmpfs -o size=256M hog /mnt; dd if=/dev/zero of=/mnt/hog bs=1M count=256 status=none");
    const fullMiB = await ownMiB();
    await sh("umount /mnt");
    await eventually(async () => expect(fullMiB - await ownMiB()).toBeGreaterThan(192), 15_000);
    await sleep(5000);
    await annotate(`The VM's own memory went from ${fullMiB.toFixed()} to ${(await ownMiB()).toFixed()} MiB`);
  });

  test("obeys its network policy, and is adopted with it after a kill -9 of the server", async () => {
    const visit = `curl --silent --max-time 20 http://${SITE}/ || echo refused`;
    expect(await sh(visit)).toMatch(`${SITE} greets`);
    await sandbox.updateNetwork({ denyOut: [SITE] });
    const [pids, count] = [await vmPids(), Number(await sh(COUNT))];

    await server.stop("SIGKILL");
    await server.start();
    expect(await vmPids()).toEqual(pids);
    expect(await sh(`${COUNT}; ${visit}`)).toBe(`${count + 1}\nrefused`);
    await pauseAndResume();
    expect(await sh(`${COUNT}; ${visit}`)).toBe(`${count + 2}\nrefused`);
  });

  test("touches cold memory and writes through a kill -9 of the storage daemon, with no wrong byte", async () => {
    await sh("head -c 16M /dev/urandom > /dev/shm/cold; md5sum /dev/shm/cold > /root/sums");
    await pauseAndResume();
    let pieces = 0;
    const script = `for i in 0 1 2 3 4 5 6 7; do
      dd if=/dev/shm/cold of=/root/copy bs=2M skip=$i seek=$i count=1 conv=fsync status=none; echo $i; done`;
    const onStdout = async () => {
      if (++pieces === 2) {
        Deno.kill(Number(await run(["pgrep", "-of", `deno run .*daemon/main.ts ${server.runDir} `])), "SIGKILL");
      }
    };
    await sandbox.commands.run(script, { user: "root", timeoutMs: 0, onStdout });
    expect(pieces).toBeGreaterThan(2);
    await pauseAndResume();
    const [written, ...read] =
      (await sh(`echo 1 > /proc/sys/vm/drop_caches; cat /root/sums; md5sum /dev/shm/cold /root/copy`))
        .match(/^\w+/gm);
    expect(read).toEqual([written, written]);
  });

  test("ends when it powers off, and leaves nothing behind", async () => {
    await sh("(sleep 1; /.brood/bin/busybox poweroff -f) > /dev/null 2>&1 &");
    await eventually(async () => expect(await vmPids()).toEqual([]), 10_000);
    expect(await server.stop()).toBe(0);
    expect(await run(["ls", "/dev", "/sys/fs/cgroup", "/run/brood"])).not.toContain(server.instanceId);
    expect(server.output).not.toMatch(/"level":"(error|fatal)"/);
  });
});

/** A hypervisor's process, as the kernel sees it. */
async function formOf(pid) {
  const tasks = await namesIn(`/proc/${pid}/task`);
  const statuses = await Promise.all(tasks.map((task) => Deno.readTextFile(`/proc/${pid}/task/${task}/status`)));
  const ofThreads = (field) => statuses.map((status) => new RegExp(`^${field}:\t(.*)`, "m").exec(status)[1]);
  const open = await run(["sh", "-c", `stat --dereference --format='%F %Hr:%Lr' /proc/${pid}/fd/*`]);
  const devices = [...open.matchAll(/^block special file (.*)/gm)].map(([, number]) => `/sys/dev/block/${number}`);
  return {
    program: (await Deno.readTextFile(`/proc/${pid}/comm`)).trim(),
    vcpus: ofThreads("Name").filter((name) => name.startsWith("fc_vcpu")).length,
    seccompModes: [...new Set(ofThreads("Seccomp"))],
    isRoot: ofThreads("Uid").some((ids) => ids.split("\t").includes("0")),
    isJailed: !(await namesIn(`/proc/${pid}/root`)).includes("etc"),
    isOnUblk: (await Promise.all(devices.map((path) => Deno.readLink(path)))).some((path) => path.includes("/ublkb")),
  };
}
