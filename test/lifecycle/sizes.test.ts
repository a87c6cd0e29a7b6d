import { expect, test } from "vitest";
import { query } from "../support/footprint.ts";
import { sh } from "../support/guest.ts";
import { useServer } from "../support/server.ts";
import { create, expectSize, promisedMiB } from "../support/sizes.ts";

const server = useServer({}, { killAfterEach: true });

test("any size at create: the template is booted at it once, and then restored", async () => {
  const size = { cpuCount: 2, memoryMB: 768, diskSizeMB: 20_000 };
  const [first, second] = await Promise.all([create(server, size), create(server, size)]);
  await expectSize(first, 2, 768);
  expect(Number(await sh(second, "df -m --output=size / | tail -1"))).toBeGreaterThan(19_000);
  const bootTimeOf = (sandbox) => sh(sandbox, "stat -c %y /dev/vda");
  expect(await bootTimeOf(await create(server, size))).toBe(await bootTimeOf(first));
  expect(await query(server, "select key from build_cache")).toHaveLength(1);
  expect(await promisedMiB(server)).toBe(3 * 768);
});

test("a size that cannot be had is refused with the reason", async () => {
  const refusal = async (path, body) => (await server.expect(400, "POST", path, body)).message;
  expect(await refusal("/v2/sandboxes", { templateID: "base", diskSizeMB: 64 })).toContain("less than the template's");
  expect(await refusal("/v2/sandboxes", { templateID: "base", memoryMB: 1048576 })).toContain(
    "on this host has at most",
  );
  expect(await refusal("/v3/templates", { name: "odd", memoryMB: 512, maxMemoryMB: 600 })).toContain("multiple of 128");

  const sandbox = await create(server, {});
  const { snapshotId } = await sandbox.createSnapshot();
  expect(await refusal("/v2/sandboxes", { templateID: snapshotId, memoryMB: 1024 })).toContain("512 MiB at most");
  await sandbox.pause();
  expect(await refusal(`/v2/sandboxes/${sandbox.sandboxId}/connect`, { memoryMB: 1024 })).toContain("memory: false");
  expect((await sandbox.getInfo()).state).toBe("paused");
});
