import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { broodWith } from "../cli/brood.ts";
import { runPython } from "../support/e2b-python.ts";
import { cgroupsOf, query, vmsOf } from "../support/footprint.ts";
import { addToCounter, forkAll, PATIENT, startCounter } from "../support/guest.ts";
import { eventually, useServer } from "../support/server.ts";
import { create, expectSize, promisedMiB } from "../support/sizes.ts";

const server = useServer({}, { killAfterEach: true });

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

  await expectSize(await create(server, { templateID }), 1, 512);
  await server.killSandboxes();
  const sandbox = await create(server, { templateID, memoryMB: 640 });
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
  expect(await promisedMiB(server)).toBe(1024);
  await server.stop("SIGUSR2");
  await server.start();
  expect(await promisedMiB(server)).toBe(1024);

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

test("the Python SDK and the CLI ask for sizes", async () => {
  const id = (await runPython(server, packageFile("test/soak/sizes.py"))).trim();
  await broodWith(() => server.env)("resize", id, "--memory", "1GiB");
  await expectSize(await Sandbox.connect(id, PATIENT), 2, 1024);
}, 400_000);
