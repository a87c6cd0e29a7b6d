import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { cgroupsOf, query, vmsOf } from "../support/footprint.ts";
import { addToCounter, forkAll, PATIENT, sh, startCounter } from "../support/guest.ts";
import { eventually, useServer } from "../support/server.ts";

const server = useServer({}, { killAfterEach: true });

async function create(body) {
  const { sandboxID } = await server.expect(201, "POST", "/v2/sandboxes", {
    templateID: "base",
    timeout: 3600,
    ...body,
  });
  return await Sandbox.connect(sandboxID, PATIENT);
}

/** As the guest has them. Its kernel keeps some of the memory for itself. */
async function expectSize(sandbox, vcpus, memoryMiB) {
  const [cores, totalMiB] = (await sh(sandbox, "nproc; free -m | awk '/Mem/ { print $2 }'")).split("\n").map(Number);
  expect([cores, Math.ceil(totalMiB / 128) * 128]).toEqual([vcpus, memoryMiB]);
  expect(await sandbox.getInfo()).toMatchObject({ cpuCount: vcpus, memoryMB: memoryMiB });
}

const promisedMiB = async () => (await server.expect(200, "GET", "/nodes"))[0].metrics.allocatedMemoryBytes / 2 ** 20;

test("any size at create: the template is booted at it once, and then restored", async () => {
  const size = { cpuCount: 2, memoryMB: 768, diskSizeMB: 20_000 };
  const [first, second] = await Promise.all([create(size), create(size)]);
  await expectSize(first, 2, 768);
  expect(Number(await sh(second, "df -m --output=size / | tail -1"))).toBeGreaterThan(19_000);
  const bootTimeOf = (sandbox) => sh(sandbox, "stat -c %y /dev/vda");
  expect(await bootTimeOf(await create(size))).toBe(await bootTimeOf(first));
  expect(await query(server, "select key from build_cache")).toHaveLength(1);
  expect(await promisedMiB()).toBe(3 * 768);
});

test("a template with maxima grows at create, at connect and while it runs, with its processes", async () => {
  const request = { name: "elastic", cpuCount: 1, memoryMB: 512, maxCpuCount: 2, maxMemoryMB: 1536 };
  const { templateID, buildID } = await server.expect(202, "POST", "/v3/templates", request);
  await server.expect(202, "POST", `/v2/templates/${templateID}/builds/${buildID}`, { fromTemplate: "base" });
  const built = await eventually(async () => {
    const build = await server.expect(200, "GET", `/templates/${templateID}/builds/${buildID}/status`);
    expect(build.status).not.toBe("building");
    return build;
  }, 170_000);
  expect(built.status, built.reason?.message).toBe("ready");
  expect(await server.expect(200, "GET", "/templates/elastic")).toMatchObject({
    memoryMB: 512,
    maxMemoryMB: 1536,
    maxCpuCount: 2,
  });
  const cached = await query(server, "select key from build_cache");

  await expectSize(await create({ templateID }), 1, 512);
  await server.killSandboxes();
  const sandbox = await create({ templateID, memoryMB: 640 });
  const path = `/sandboxes/${sandbox.sandboxId}`;
  await expectSize(sandbox, 1, 640);
  await startCounter(sandbox, 40);

  await sandbox.pause();
  const shrinking = await server.expect(400, "POST", `/v2${path}/connect`, { memoryMB: 512 });
  expect(shrinking.message).toContain("cannot drop below 640 MiB");
  await server.expect(201, "POST", `/v2${path}/connect`, { cpuCount: 2, memoryMB: 768, timeout: 3600 });
  await expectSize(sandbox, 2, 768);

  await server.expect(204, "PATCH", `${path}/size`, { cpuCount: 1, memoryMB: 1024 });
  expect((await server.expect(400, "PATCH", `${path}/size`, { memoryMB: 1100 })).message).toContain("steps of 128");
  expect((await server.expect(400, "PATCH", `${path}/size`, { memoryMB: 2048 })).message).toContain("1536 MiB at most");
  expect(await promisedMiB()).toBe(1024);
  await server.stop("SIGUSR2");
  await server.start();
  expect(await promisedMiB()).toBe(1024);

  const [child] = await forkAll(sandbox, 1);
  await expectSize(child, 1, 1024);
  expect(await addToCounter(child, 2)).toBe(42);
  // Root in the guest can bring the other vCPU online, but not get more time for it.
  const { jail } = (await vmsOf(server)).get(child.sandboxId);
  const quotas = (await cgroupsOf(server)).filter((dir) => dir.endsWith(jail))
    .flatMap((dir) => ["cpu.max", "cpu.cfs_quota_us"].map((name) => Deno.readTextFile(`${dir}/${name}`)));
  expect(parseInt(await Promise.any(quotas))).toBe(150_000);
  expect(await query(server, "select key from build_cache")).toEqual(cached);
}, 400_000);

test("a size that cannot be had is refused with the reason", async () => {
  const refusal = async (path, body) => (await server.expect(400, "POST", path, body)).message;
  expect(await refusal("/v2/sandboxes", { templateID: "base", diskSizeMB: 64 })).toContain("less than the template's");
  expect(await refusal("/v2/sandboxes", { templateID: "base", memoryMB: 1048576 })).toContain(
    "on this host has at most",
  );
  expect(await refusal("/v3/templates", { name: "odd", memoryMB: 512, maxMemoryMB: 600 })).toContain("multiple of 128");

  const sandbox = await create({});
  const { snapshotId } = await sandbox.createSnapshot();
  expect(await refusal("/v2/sandboxes", { templateID: snapshotId, memoryMB: 1024 })).toContain("512 MiB at most");
  await sandbox.pause();
  expect(await refusal(`/v2/sandboxes/${sandbox.sandboxId}/connect`, { memoryMB: 1024 })).toContain("memory: false");
  expect((await sandbox.getInfo()).state).toBe("paused");
});
