/** What guests that have worked cost the host on Firecracker, and that they can be resized there. */
import { Sandbox } from "e2b";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { run } from "../../vmm/sys/run.ts";
import { forkAll, PATIENT, sh } from "../support/guest.ts";
import { heldWhilePaused } from "../support/held.ts";
import { eventually, TestServer } from "../support/server.ts";
import { hostMemoryInUse } from "./host-memory.ts";
import { release } from "./installed-firecracker.ts";
import { dataDirWithLinkedDisks } from "./linked-disks.ts";

const MIB = 2 ** 20;
const ROOT = { user: "root" };

describe.runIf(release)("sandboxes on Firecracker", () => {
  let server;
  beforeAll(async () => {
    server = new TestServer({ BROOD_HYPERVISOR: "firecracker", BROOD_DISK_TRANSPORT: "ublk" });
    server.dataDir = await dataDirWithLinkedDisks();
    await server.start();
  });
  afterEach(() => server.killSandboxes());
  afterAll(() => server[Symbol.asyncDispose]());

  async function create(body = {}) {
    const { sandboxID } = await server.expect(201, "POST", "/v2/sandboxes", {
      templateID: "base",
      timeout: 3600,
      ...body,
    });
    return await Sandbox.connect(sandboxID, { ...server.sdkOptions, ...PATIENT });
  }

  /** The rise in the host's use, just after the guests have read and two minutes later. */
  async function costOfReading(guests, mebibytes) {
    const before = await hostMemoryInUse();
    const riseMiB = async () => Math.round((await hostMemoryInUse() - before) / MIB);
    for (const guest of guests) await sh(guest, `tar c /usr 2>/dev/null | head -c ${mebibytes}M >/dev/null`, ROOT);
    const atOnce = await riseMiB();
    await sleep(120_000);
    return { atOnce, later: await riseMiB() };
  }

  test("an idle fork costs little", async ({ annotate }) => {
    const source = await create();
    const before = await hostMemoryInUse();
    const children = await forkAll(source, 16);
    for (const child of children) await sh(child, "echo $E2B_SANDBOX_ID >id; cat id");
    const withAll = await hostMemoryInUse();
    await Promise.all(children.slice(8).map((child) => child.kill()));
    await sleep(10_000);
    const [each, further] = [(withAll - before) / 16 / MIB, (withAll - await hostMemoryInUse()) / 8 / MIB];
    await annotate(`Each of 16 forks costs ${each.toFixed(1)} MiB, and each of the last 8 ${further.toFixed(1)}`);
    expect(each).toBeLessThan(13);
    expect(further).toBeLessThan(10);
  });

  test("an idle guest gives back the page cache of what it read", async ({ annotate }) => {
    const sandbox = await create();
    await sh(sandbox, "true");
    const { atOnce, later } = await costOfReading([sandbox], 300);
    await annotate(`A guest that read 300 MiB costs ${atOnce} MiB more at once, and ${later} two minutes later`);
    expect(later).toBeLessThan(40);
  });

  test("so do eight that read the same", async ({ annotate }) => {
    const { atOnce, later } = await costOfReading(await forkAll(await create(), 8), 100);
    await annotate(`Eight that read 100 MiB cost ${atOnce} MiB more at once, and ${later} two minutes later`);
    expect(later).toBeLessThan(200);
  }, 1_800_000);

  test("a pause does not store pages that were freed", async ({ annotate }) => {
    const sandbox = await create();
    const storedMiB = async () => parseInt(await run(["du", "-sm", `${server.dataDir}/layers`]));
    await sh(sandbox, "mount -t tmpfs hog /mnt; yes | head -c 200M >/mnt/hog; umount /mnt", ROOT);
    await sleep(20_000);
    const before = await storedMiB();
    await sandbox.pause();
    const grownMiB = await storedMiB() - before;
    await annotate(`A pause after 200 MiB were used and freed stores ${grownMiB} MiB`);
    expect(grownMiB).toBeLessThan(45);
  });

  test("a file that is deleted after a pause leaves the disk's layers and the memory's", async ({ annotate }) => {
    const sandbox = await create();
    const sum = await sh(sandbox, "yes | head -c 100M >large; seq 200000 >kept; sync; cksum kept");
    const history = [await heldWhilePaused(server, sandbox)];
    await sh(sandbox, "rm large");
    await sleep(30_000);
    await eventually(async () => {
      history.push(await heldWhilePaused(server, sandbox));
      expect(history.at(-1).disk).toBeLessThan(10);
      expect(history.at(-1).memory).toBeLessThan(60);
    }, 10_000);
    await annotate(`MiB of disk and memory at each pause: ${history.map(({ disk, memory }) => `${disk} + ${memory}`)}`);
    expect(await sh(sandbox, "sudo sh -c 'echo 3 >/proc/sys/vm/drop_caches'; cksum kept")).toBe(sum);
  });

  test("a template with maxima grows at create and live, and keeps that size through a pause", async ({ annotate }) => {
    const request = { name: "elastic", cpuCount: 1, memoryMB: 512, maxCpuCount: 2, maxMemoryMB: 1280 };
    const { templateID, buildID } = await server.expect(202, "POST", "/v3/templates", request);
    await server.expect(202, "POST", `/v2/templates/${templateID}/builds/${buildID}`, { fromTemplate: "base" });
    await eventually(async () => {
      expect((await server.expect(200, "GET", `/templates/${templateID}/builds/${buildID}/status`)).status).not.toBe(
        "building",
      );
    });
    const timesMs = { 512: [], 1024: [] };
    for (const memoryMB of [512, 1024, 512, 1024, 512, 1024]) {
      const startedMs = performance.now();
      await server.expect(201, "POST", "/v2/sandboxes", { templateID, memoryMB });
      timesMs[memoryMB].push(Math.round(performance.now() - startedMs));
      await server.killSandboxes();
    }
    await annotate(`Creates in ms, by memory: ${JSON.stringify(timesMs)}`);

    const sandbox = await create({ templateID, memoryMB: 1024 });
    const path = `/sandboxes/${sandbox.sandboxId}`;
    const size = () => sh(sandbox, "nproc; free -m | awk '/Mem/ { print int($2 / 128 + 1) * 128 }'");
    expect(await size()).toBe("1\n1024");
    await server.expect(204, "PATCH", `${path}/size`, { cpuCount: 2, memoryMB: 1280 });
    expect(await size()).toBe("2\n1280");
    await sandbox.pause();
    await sandbox.connect(PATIENT);
    expect(await size()).toBe("2\n1280");
  });
});
