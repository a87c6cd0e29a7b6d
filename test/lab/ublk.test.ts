import { expect, onTestFinished, test, vi } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { run } from "../../vmm/sys/run.ts";
import { killRepeatedly } from "../storage/crashes.ts";
import { digestOf, MiB, noise, readAt, startStorage, until, writeAt } from "../storage/fixture.ts";

const devices = () => [...Deno.readDirSync("/sys/class/ublk-char")].map(({ name }) => name).sort();

test("a ublk disk is read, written, flushed, discarded and sealed, and its partitions are never parsed", async () => {
  const before = devices();
  const host = await startStorage({ diskTransport: "auto" });
  const { storage } = host;
  expect(storage.diskTransport).toBe("ublk");
  const expected = noise(8 * MiB);
  const disk = await storage.openDisk("vm", [await host.addLayer(8 * MiB, [0, expected])], 8 * MiB);
  expect((await Deno.stat(disk)).isBlockDevice).toBe(true);
  await expect(run(["blockdev", "--rereadpt", disk])).rejects.toThrow(/Invalid argument/);

  await run(["blkdiscard", "--force", "--offset", `${MiB}`, "--length", `${MiB}`, disk]);
  await run(["blkdiscard", "--force", "--zeroout", "--offset", "512", "--length", "8192", disk]);
  expected.fill(0, MiB, 2 * MiB).fill(0, 512, 8704);
  // Like Firecracker's, these writes stay in the page cache while the device is open.
  using hypervisor = await Deno.open(disk, { read: true, write: true });
  await writeAt(disk, 3 * MiB + 1, noise(2 * MiB, "new"));
  expected.set(noise(2 * MiB, "new"), 3 * MiB + 1);
  const stack = await storage.sealDisk("vm", newLayerId());
  expect(digestOf(await Deno.readFile(await storage.openImage("vm", stack, 8 * MiB)))).toBe(digestOf(expected));
  await hypervisor.sync();
  hypervisor.close();

  const clone = await storage.openDisk("clone", stack, 8 * MiB);
  expect(digestOf(await readAt(clone, 0, 8 * MiB))).toBe(digestOf(expected));
  await storage.release("vm");
  await until(() => expect(Deno.stat(disk)).rejects.toThrow(Deno.errors.NotFound));
  await storage.stop();
  expect(devices()).toEqual(before);
});

test("a busy guest rides out kills of the daemon", async () => {
  await killRepeatedly(await startStorage({ diskTransport: "ublk" }), 3);
});

test("at the reserve new writes fail, cached ones are kept, and writing resumes when there is room", async () => {
  const { storage, dataDir, killDaemon } = await startStorage({
    diskTransport: "ublk",
    dataBytes: 16 * MiB,
    reserveBytes: 8 * MiB,
  });
  const disk = await storage.openDisk("vm", [], 32 * MiB);
  using hypervisor = await Deno.open(disk, { write: true });
  await writeAt(disk, 0, noise(2 * MiB));
  await Deno.writeFile(`${dataDir}/filler`, noise(9 * MiB));
  await hypervisor.sync();
  await until(() => expect(hypervisor.write(noise(512))).rejects.toThrow(/not permitted/));
  await Deno.remove(`${dataDir}/filler`);
  await until(() => writeAt(disk, 0, noise(512)));
  const image = await storage.openImage("vm", await storage.sealDisk("vm", newLayerId()), 32 * MiB);
  expect(digestOf(await readAt(image, 0, 2 * MiB))).toBe(digestOf(noise(2 * MiB)));

  // Someone else takes the reserve too.
  await writeAt(disk, 0, noise(2 * MiB, "cached"));
  await expect(Deno.writeFile(`${dataDir}/filler`, noise(16 * MiB))).rejects.toThrow(/No space left/);
  await hypervisor.sync();
  await expect(storage.sealDisk("vm", newLayerId())).rejects.toMatchObject({ code: "disk_full" });
  await killDaemon();
  await Deno.remove(`${dataDir}/filler`);
  const later = await storage.openImage("vm", await storage.sealDisk("vm", newLayerId()), 32 * MiB);
  expect(digestOf(await readAt(later, 0, 2 * MiB))).toBe(digestOf(noise(2 * MiB, "cached")));
});

test("a server sweeps the devices that it left, and no other server's", async () => {
  const neighbour = await startStorage({ diskTransport: "ublk" });
  const kept = await neighbour.storage.openDisk("vm", [], MiB);
  await writeAt(kept, 0, noise(MiB));
  const host = await startStorage({ diskTransport: "ublk" });
  const left = await host.storage.openDisk("vm", [], MiB);
  await writeAt(left, 0, noise(MiB, "lost"));
  for (const pid of [await host.supervisorPid(), await host.daemonPid()]) Deno.kill(pid, "SIGKILL");

  await host.reopen();
  await until(() => expect(Deno.stat(left)).rejects.toThrow(Deno.errors.NotFound));
  expect(digestOf(await readAt(kept, 0, MiB))).toBe(digestOf(noise(MiB)));
  await neighbour.storage.stop();
  await until(() => expect(devices()).toEqual([]));
});

test("100 ublk disks work at once", async () => {
  const { storage, addLayer, logged } = await startStorage({ diskTransport: "ublk" });
  expect(Number(await Deno.readTextFile("/sys/module/ublk_drv/parameters/ublks_max"))).toBeGreaterThan(1000);
  const base = await addLayer(MiB, [0, noise(8192)]);
  const owners = Array.from({ length: 100 }, (_, at) => `vm${at}`);
  const disks = await Promise.all(owners.map((owner) => storage.openDisk(owner, [base], MiB)));
  expect(new Set(disks.filter((path) => path.startsWith("/dev/ublkb"))).size).toBe(100);
  await Promise.all(owners.map(async (owner, at) => {
    await writeAt(disks[at], 4096, noise(4096, owner));
    const image = await storage.openImage(owner, await storage.sealDisk(owner, newLayerId()), MiB);
    const expected = digestOf(Uint8Array.of(...noise(4096), ...noise(4096, owner)));
    for (const path of [disks[at], image]) expect(digestOf(await readAt(path, 0, 8192))).toBe(expected);
  }));
  await Promise.all(owners.map((owner) => storage.release(owner)));
  // Only the spares stay, though there are more commands at once than the ring has slots.
  await vi.waitFor(() => expect(devices()).toHaveLength(4), { timeout: 240_000, interval: 1000 });
  expect(logged.filter(({ msg }) => msg.startsWith("Cannot"))).toEqual([]);
  await storage.stop();
  await until(() => expect(devices()).toEqual([]));
});

test("a disk that gets no device is served through FUSE", async () => {
  const { storage, logged } = await startStorage({ diskTransport: "ublk" });
  // With directories in their places, new devices cannot be opened.
  const obstacles = Array.from({ length: 16 }, (_, id) => `/dev/ublkc${id}`);
  for (const path of obstacles) await Deno.mkdir(path);
  onTestFinished(() => Promise.all(obstacles.map((path) => Deno.remove(path))));
  const disk = await storage.openDisk("vm", [], MiB);
  expect((await Deno.stat(disk)).isFile).toBe(true);
  await writeAt(disk, 0, noise(MiB));
  const image = await storage.openImage("vm", await storage.sealDisk("vm", newLayerId()), MiB);
  expect(digestOf(await Deno.readFile(image))).toBe(digestOf(noise(MiB)));
  expect(logged.map(({ msg }) => msg)).toContainEqual(expect.stringMatching(/served through FUSE/));
});
