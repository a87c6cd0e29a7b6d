import { Sandbox } from "e2b";
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { cgroupsOf, processesOf, query, vmsOf } from "../support/footprint.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { eventually, TestServer, useServer } from "../support/server.ts";

const server = useServer();

const terminationOf = ({ sandboxId }) => server.request("GET", `/sandboxes/${sandboxId}/termination`);
const asRoot = (command) => (sbx) => sh(sbx, command, { user: "root" }).catch(() => {});

async function starveOfMemory(sbx) {
  const { jail } = (await vmsOf(server)).get(sbx.sandboxId);
  const dirs = (await cgroupsOf(server)).filter((dir) => dir.endsWith(jail));
  const limit = dirs.flatMap((dir) => [`${dir}/memory.max`, `${dir}/memory.limit_in_bytes`]).find(existsSync);
  await Deno.writeTextFile(limit, String(100 * 2 ** 20));
  await asRoot("head -c 200M /dev/zero >/dev/shm/hog")(sbx);
}

test.each([
  ["killed", "a kill", (sbx) => sbx.kill()],
  ["timed_out", "its timeout", (sbx) => sbx.setTimeout(0)],
  ["guest_panic", "a kernel panic", asRoot("echo c >/proc/sysrq-trigger")],
  ["guest_shutdown", "a reboot", asRoot("/.brood/bin/busybox reboot -f")],
  ["guest_shutdown", "a halt", asRoot("/.brood/bin/busybox halt -f")],
  ["out_of_memory", "the host's OOM killer", starveOfMemory],
  [
    "host_fault",
    "its hypervisor's death",
    async (sbx) => Deno.kill((await vmsOf(server)).get(sbx.sandboxId).pid, "SIGKILL"),
  ],
])("a sandbox is reported as %s after %s", async (reason, _, end) => {
  const sbx = await Sandbox.create(PATIENT);
  expect((await terminationOf(sbx)).status).toBe(409);
  await end(sbx);
  await eventually(async () => expect((await terminationOf(sbx)).status).toBe(200));
  expect((await terminationOf(sbx)).body).toMatchObject({ sandboxID: sbx.sandboxId, reason });
  expect((await server.request("GET", `/sandboxes/${sbx.sandboxId}`)).body).toMatchObject({
    code: 404,
    message: expect.stringContaining(reason),
  });
  await eventually(async () => expect((await vmsOf(server)).size).toBe(0));
});

test("the reason is kept for a day, and the template still counts the sandbox afterwards", async () => {
  const sbx = await Sandbox.create(PATIENT);
  await sbx.kill();
  const spawnCount = async () =>
    (await query(server, "select past_spawn_count::int as n from templates where name = 'base'"))[0].n;
  for (const [hours, status] of [[23, 200], [25, 404]]) {
    await query(server, `update sandboxes set end_at = now() - interval '${hours} hours' where id = $1`, sbx.sandboxId);
    await server.request("POST", "/gc");
    expect((await terminationOf(sbx)).status).toBe(status);
  }
  expect(await spawnCount()).toBe(1);
});

test("a create whose hypervisor dies under it gets 503, and the next succeeds", async () => {
  await using own = await new TestServer({ BROOD_SPARE_VMS: "1" }).start();
  const hasSpares = (count) =>
    eventually(async () => expect(await own.expect(200, "GET", "/metrics")).toContain(`pool="spare_vms"} ${count}`));
  await hasSpares(1);
  const { pid } = (await processesOf(own)).find(({ isVm }) => isVm);
  Deno.kill(pid, "SIGSTOP");

  const create = () => own.request("POST", "/v2/sandboxes", { templateID: "base" });
  const doomed = create();
  await hasSpares(0);
  Deno.kill(pid, "SIGKILL");
  expect(await doomed).toMatchObject({ status: 503, body: { message: expect.stringMatching(/hypervisor|monitor/) } });
  expect((await create()).status).toBe(201);
});

test("a resume that a kill overtakes is told that the sandbox has ended", async () => {
  const sbx = await Sandbox.create(PATIENT);
  const hook = "/etc/brood/after-restore.d/slow";
  await sh(sbx, `printf '#!/bin/sh\\nsleep 60' | sudo install -D /dev/stdin ${hook}`);
  await sbx.pause();
  const resumed = server.request("POST", `/v2/sandboxes/${sbx.sandboxId}/connect`);
  await eventually(async () => expect((await server.request("GET", "/metrics")).body).toMatch(/"starting"} 1/));
  await sbx.kill();
  expect(await resumed).toMatchObject({ status: 404, body: { message: expect.stringContaining("ended (killed)") } });
});
