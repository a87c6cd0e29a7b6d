/** A host whose VMs are held to a limit by their cgroup. */
import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { cgroupsOf } from "../support/footprint.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { eventually, SLOWDOWN, useServer } from "../support/server.ts";

const GUEST_MIB = 512;
const server = useServer({ BROOD_QUEUE_WAIT: "5m" }, { killAfterEach: true });

async function limitVmsTo(mebibytes) {
  const parents = (await cgroupsOf(server)).filter((dir) => dir.endsWith(server.instanceId));
  const files = parents.flatMap((dir) => [`${dir}/memory.max`, `${dir}/memory.limit_in_bytes`]);
  await Promise.any(files.map((file) => Deno.writeTextFile(file, `${mebibytes}M`, { create: false })));
}

/** Fills memory with a pattern of the guest's own, and gives its checksum. */
const fill = (sandbox, mebibytes) =>
  sh(
    sandbox,
    `mount -o remount,size=90% /dev/shm; yes $(head -c 3000 /dev/urandom | base64 -w0) | head -c ${mebibytes}M >/dev/shm/data; cksum </dev/shm/data`,
    { user: "root" },
  );

test(
  "guests that add up to five times the limit take turns to fill half of theirs, and none ends or errs",
  async () => {
    const limitMiB = 1536;
    await limitVmsTo(limitMiB);
    const sums = new Map();
    while (sums.size < 5 * limitMiB / GUEST_MIB) {
      const sandbox = await Sandbox.create(PATIENT);
      sums.set(sandbox, await fill(sandbox, GUEST_MIB / 2));
    }
    expect(new Set(sums.values()).size).toBe(sums.size);
    for (const [sandbox, sum] of sums) expect(await sh(sandbox, "cksum </dev/shm/data")).toBe(sum);
    const { running, asleep, endings } = await server.expect(200, "GET", "/overview");
    expect([running + asleep, endings]).toEqual([sums.size, {}]);
    const sleeps = /events_total\{type="slept"\} (\d+)/.exec(await server.expect(200, "GET", "/metrics"))[1];
    expect(Number(sleeps)).toBeGreaterThanOrEqual(10);
  },
  1_200_000 * SLOWDOWN,
);

test("if none can sleep, the one that is furthest over its share is ended, and the record says why", async () => {
  await limitVmsTo(1536);
  const [small, large] = [await Sandbox.create(PATIENT), await Sandbox.create(PATIENT)];
  for (const sandbox of [small, large]) await sandbox.commands.run("sleep 9999", { background: true, timeoutMs: 0 });
  await fill(large, 300);
  const owned = /brood_vm_memory_bytes\{kind="owned"\} (\d+)/.exec(await server.expect(200, "GET", "/metrics"))[1];
  await limitVmsTo(Math.ceil(1.04 * owned / 2 ** 20) + 4);

  const termination = await eventually(() => server.expect(200, "GET", `/sandboxes/${large.sandboxId}/termination`));
  expect(termination).toMatchObject({
    reason: "out_of_memory",
    detail: expect.stringContaining("furthest over its share"),
  });
  expect(await sh(small, "echo alive")).toBe("alive");
});
