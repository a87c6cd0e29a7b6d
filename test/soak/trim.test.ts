/** Freeing the blocks of deleted files, for a guest that discards nothing and does not hold still. */
import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { PATIENT, sh } from "../support/guest.ts";
import { heldWhilePaused } from "../support/held.ts";
import { eventually, SLOWDOWN, useServer } from "../support/server.ts";

const server = useServer({}, { killAfterEach: true });
const ROOT = { user: "root" };
const FORGET = "sync; echo 3 >/proc/sys/vm/drop_caches";

const createWith = (volume) => Sandbox.create({ ...PATIENT, volumeMounts: { "/mnt/work": volume } });

async function settlesBelow(sandbox, mebibytes, of = ({ disk }) => disk) {
  await eventually(async () => expect(of(await heldWhilePaused(server, sandbox))).toBeLessThan(mebibytes));
}

test("free space in more ranges than one answer holds is freed, and the blocks between are kept", async () => {
  const sandbox = await Sandbox.create(PATIENT);
  const punch = `import ctypes, os
file = os.open("sieve", os.O_WRONLY)
for at in range(0, 160 << 20, 32 << 10): assert ctypes.CDLL(None).fallocate(file, 3, at, 28 << 10) == 0`;
  await sh(sandbox, "mount -o remount,nodiscard /; seq 99999999 | head -c 160M >sieve; sync", ROOT);
  await sandbox.createSnapshot();
  const sum = await sh(sandbox, `python3 -c '${punch}'; cksum sieve`, ROOT);
  await settlesBelow(sandbox, 30);
  expect(await sh(sandbox, `${FORGET}; cksum sieve`, ROOT)).toBe(sum);
}, 600_000 * SLOWDOWN);

test("files that are written into the free space while it is trimmed are whole", async () => {
  const sandbox = await Sandbox.create(PATIENT);
  const writer = `for ((n = 0; ; n++)); do
    [ ! -e stop ] || break; yes $n | dd of=new/$n bs=64K count=1 iflag=fullblock oflag=direct status=none
  done; touch stopped`;
  await sh(sandbox, `mount -o remount,nodiscard /; mkdir new; (${writer}) >/dev/null 2>&1 &`, ROOT);
  for (let round = 0; round < 3; round++) {
    await sh(sandbox, "yes | head -c 128M >new/large; sync; rm new/large", ROOT);
    await sandbox.createSnapshot();
  }
  await sh(sandbox, "touch stop; until [ -e stopped ]; do sleep 0.1; done", ROOT);
  const { disk } = await heldWhilePaused(server, sandbox, { mode: "filesystem" });
  const check = "cd new; for n in *; do yes $n | head -c 64K | cmp - $n || exit; done; du -sm | cut -f1";
  expect(disk).toBeLessThan(Number(await sh(sandbox, check, ROOT)) + 64);
}, 600_000 * SLOWDOWN);

test("a drive is trimmed too, but not by the free space of what is mounted over it", async () => {
  await server.expect(201, "POST", "/volumes", { name: "work", sizeMB: 512 });
  const sandbox = await createWith("work");
  const fill = "yes | head -c 128M >large; seq 2000000 >kept; sync; rm large; cksum kept";
  const sum = await sh(sandbox, `mount -o remount,nodiscard /mnt/work; cd /mnt/work; ${fill}`, ROOT);
  await sh(sandbox, "mount --bind /tmp /mnt/work", ROOT);
  expect((await heldWhilePaused(server, sandbox)).drives[0]).toBeGreaterThan(128);

  await sh(sandbox, "umount /mnt/work", ROOT);
  await settlesBelow(sandbox, 40, ({ drives }) => drives[0]);
  expect(await sh(sandbox, `${FORGET}; cd /mnt/work; cksum kept`, ROOT)).toBe(sum);
}, 600_000 * SLOWDOWN);

test("a volume that one sandbox after another fills and empties stays small and shallow", async () => {
  await server.expect(201, "POST", "/volumes", { name: "relay", sizeMB: 512 });
  for (let turn = 0; turn < 16; turn++) {
    const sandbox = await createWith("relay");
    const work = ["yes | head -c 128M >large", "rm large"][turn] ?? "";
    await sh(sandbox, `mount -o remount,nodiscard /mnt/work; cd /mnt/work; echo >>turns; ${work}`, ROOT);
    await sandbox.kill();
  }
  const sandbox = await createWith("relay");
  expect(await sh(sandbox, "wc -l </mnt/work/turns")).toBe("16");
  const { drives, manifest } = await heldWhilePaused(server, sandbox);
  expect(drives[0]).toBeLessThan(20);
  expect(manifest.drives[0].layers.length).toBeLessThan(12);
}, 600_000 * SLOWDOWN);

test("a guest whose daemon is silent is paused with all its blocks, and goes on when that is back", async () => {
  const sandbox = await Sandbox.create(PATIENT);
  await sh(sandbox, "mount -o remount,nodiscard /; yes | head -c 128M >large; sync; rm large", ROOT);
  const stall = `kill -STOP $envd; sleep ${15 * SLOWDOWN}; kill -CONT $envd`;
  await sh(sandbox, `envd=$PPID; (sleep 1; ${stall}) >/dev/null 2>&1 &`, ROOT);
  await eventually(() => expect(sandbox.isRunning({ requestTimeoutMs: 1000 * SLOWDOWN })).rejects.toThrow());
  expect((await heldWhilePaused(server, sandbox)).disk).toBeGreaterThan(127);
  await settlesBelow(sandbox, 10);
}, 600_000 * SLOWDOWN);
