import { Sandbox } from "e2b";
import { statfs } from "node:fs/promises";
import { expect, test } from "vitest";
import { run } from "../../vmm/sys/run.ts";
import { addToCounter, PATIENT, sh, startCounter } from "../support/guest.ts";
import { eventually, seedDataDir, TestServer } from "../support/server.ts";

const MIB = 2 ** 20;

test("a pause on a full disk fails clearly, the sandbox runs on, and a later pause captures everything", async () => {
  await using cleanUp = new AsyncDisposableStack();
  const dataDir = await Deno.makeTempDir({ prefix: "brood-small-" });
  await run(["mount", "-t", "tmpfs", "-o", "size=2g", "small", dataDir]);
  cleanUp.defer(() => run(["umount", "--lazy", dataDir]).then(() => Deno.remove(dataDir)));
  await seedDataDir(dataDir);
  const server = Object.assign(new TestServer({ BROOD_DISK_RESERVE: "64MiB" }), { dataDir });
  cleanUp.defer(() => server.stop());
  await server.start();

  const sbx = await Sandbox.create({ ...server.sdkOptions, ...PATIENT });
  await startCounter(sbx, 0);
  const digest = await sh(sbx, "head -c 12M /dev/urandom | tee /dev/shm/memory disk | md5sum; sync");
  const leaveFree = async (bytes) => {
    await Deno.remove(`${dataDir}/filler`).catch(() => {});
    const { bavail, bsize } = await statfs(dataDir);
    await run(["fallocate", "--length", String(bavail * bsize - (bytes || MIB)), `${dataDir}/filler`]);
    if (bytes === 0) {
      await expect(Deno.writeFile(`${dataDir}/filler`, new Uint8Array(8 * MIB), { append: true })).rejects.toThrow(
        /No space/,
      );
    }
  };

  // First it fills up in mid-capture, then it is within the reserve, then it has not a byte left.
  for (const [index, freeBytes] of [68 * MIB, 32 * MIB, 0].entries()) {
    await leaveFree(freeBytes);
    const { body } = await server.request("POST", `/sandboxes/${sbx.sandboxId}/pause`);
    expect(body).toMatchObject({ code: 507, message: expect.stringContaining("disk is full") });
    expect(await addToCounter(sbx, 1)).toBe(index + 1);
  }
  expect((await server.request("POST", "/v2/sandboxes", { templateID: "base" })).status).toBe(507);
  expect((await server.request("GET", "/health")).status).toBe(503);

  await Deno.remove(`${dataDir}/filler`);
  await sbx.pause();
  await sbx.connect(PATIENT);
  expect(await addToCounter(sbx, 0)).toBe(3);
  await sh(sbx, "echo 3 >/proc/sys/vm/drop_caches", { user: "root" });
  expect(await sh(sbx, "md5sum </dev/shm/memory; md5sum <disk")).toBe(`${digest}\n${digest}`);

  // The guest's own write meets the reserve. QEMU stops it, and must let it go on when there is room.
  await sh(sbx, "mkfifo /tmp/go");
  await (await sbx.commands.run("read </tmp/go; head -c 8M /dev/zero | tr '\\0' x >late; sync; echo >/tmp/done", {
    background: true,
    timeoutMs: 0,
  })).disconnect();
  await leaveFree(32 * MIB);
  const starting = sh(sbx, "echo >/tmp/go");
  const answers = () => sbx.commands.run("test ! -e /tmp/done", { requestTimeoutMs: 5000, timeoutMs: 5000 });
  await eventually(() => expect(answers()).rejects.toThrow());
  await Deno.remove(`${dataDir}/filler`);
  await starting;
  await eventually(() => sbx.commands.run("test -e /tmp/done", { requestTimeoutMs: 5000, timeoutMs: 5000 }));
  await sh(sbx, "echo 3 >/proc/sys/vm/drop_caches", { user: "root" });
  expect(await sh(sbx, "tr -cd x <late | wc -c")).toBe(String(8 * MIB));
  await sbx.kill();
}, 400_000);
