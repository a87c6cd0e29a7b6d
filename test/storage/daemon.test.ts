import { expect, test } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { run } from "../../vmm/sys/run.ts";
import {
  cachedBytesOf,
  digestOf,
  diskUsageOf,
  KiB,
  MiB,
  noise,
  punchHole,
  readAt,
  startStorage,
  until,
  writeAt,
} from "./fixture.ts";

const asNobody = (...command) => run(["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", ...command]);
test("disks over one stack each see their own writes alone", async () => {
  const { storage, addLayer } = await startStorage();
  const base = await addLayer(8 * MiB, [0, noise(4 * MiB)]);
  const [first, second] = await Promise.all(
    ["first", "second"].map((owner) => storage.openDisk(owner, [base], 8 * MiB)),
  );
  await writeAt(first, 1000, noise(2 * MiB, "first"));

  const expected = new Uint8Array(8 * MiB);
  expected.set(noise(4 * MiB));
  expect(digestOf(await Deno.readFile(second))).toBe(digestOf(expected));
  expected.set(noise(2 * MiB, "first"), 1000);
  expect(digestOf(await Deno.readFile(first))).toBe(digestOf(expected));
});

test("a filesystem made on a disk is whole after a seal, and the seal copies nothing", async () => {
  const { storage, writableDir, layersDir } = await startStorage();
  const disk = await storage.openDisk("builder", [], 1024 * MiB);
  await run(["mke2fs", "-q", "-F", "-t", "ext4", "-d", import.meta.dirname, disk]);
  const [writable] = await Array.fromAsync(Deno.readDir(writableDir));
  const { ino } = await Deno.stat(`${writableDir}/${writable.name}`);

  const id = newLayerId();
  expect(await storage.sealDisk("builder", id)).toEqual([id]);
  expect((await Deno.stat(`${layersDir}/${id}`)).ino).toBe(ino);
  const image = await storage.openImage("checker", [id], 1024 * MiB);
  await run(["e2fsck", "-f", "-n", image]);
  expect(await run(["debugfs", "-R", "cat /daemon.test.ts", image])).toBe(
    await Deno.readTextFile(import.meta.filename),
  );
});

test("every call can be repeated", async () => {
  const { storage } = await startStorage();
  const disk = await storage.openDisk("vm", [], MiB);
  const [id, merged] = [newLayerId(), newLayerId()];
  expect(await storage.sealDisk("vm", id)).toEqual([]);
  for (let round = 0; round < 2; round++) {
    await writeAt(disk, 0, noise(512, round));
    expect(await storage.sealDisk("vm", id)).toEqual([id]);
    expect(await storage.openDisk("vm", [], MiB)).toBe(disk);
  }
  await Promise.all([storage.merge([id], merged), storage.merge([id], merged)]);
  for (let round = 0; round < 2; round++) {
    await storage.merge([id], merged);
    await storage.substitute([id], merged);
    await storage.openImage("vm", [id], MiB);
    expect(await storage.holdings()).toEqual([{ owner: "vm", layers: [merged, id] }]);
  }
  for (let round = 0; round < 2; round++) await storage.release("vm");
  expect(await storage.holdings()).toEqual([]);
});

test("equal stacks share one cached file until the last owner leaves", async () => {
  const { storage, addLayer } = await startStorage();
  const stack = [await addLayer(4 * MiB, [MiB, noise(MiB)])];
  const [path, same] = await Promise.all(["a", "b"].map((owner) => storage.openImage(owner, stack, 4 * MiB)));
  expect(same).toBe(path);
  expect(await storage.dataExtents(stack)).toEqual([{ offset: MiB, length: MiB }]);
  await Deno.readFile(path);
  await storage.release("a");
  expect(await cachedBytesOf(path)).toBe(4 * MiB);
  await storage.release("b");
  await expect(Deno.stat(path)).rejects.toThrow(Deno.errors.NotFound);
});

test("what one resumed guest touched first is prefetched for the next, but a scan is not", async () => {
  const { storage, addLayer } = await startStorage();
  const boot = await addLayer(8 * MiB, [0, noise(8 * MiB)]);
  const resume = async (owner) => storage.openImage(owner, [boot, await addLayer(8 * MiB, [0, noise(512)])], 8 * MiB);
  await Deno.readFile(await resume("scanner"));
  const first = await resume("first");
  for (const offset of [5 * MiB, MiB, 3 * MiB]) await readAt(first, offset, 4 * KiB);
  const touchedBytes = await cachedBytesOf(first);
  expect(touchedBytes).toBeLessThan(MiB);

  const second = await resume("second");
  await until(async () => expect(await cachedBytesOf(second)).toBe(touchedBytes));
});

test("an image refuses writes, and keeps them out of the pages that others have mapped", async () => {
  const { storage, addLayer } = await startStorage();
  const path = await storage.openImage("vm", [await addLayer(MiB, [0, noise(MiB)])], MiB);
  const script = `
import mmap, os, sys
fd = os.open(sys.argv[1], os.O_RDWR)
clone, own = (mmap.mmap(fd, 0, mmap.MAP_PRIVATE) for _ in range(2))
before = clone[:]
own[:4] = b"mine"
for change in (lambda: os.pwrite(fd, b"x" * 8192, 0), lambda: os.ftruncate(fd, 0), lambda: os.fchmod(fd, 0o666)):
    try: change()
    except OSError: print("refused")
print(clone[:] == before)`;
  expect(await asNobody("/usr/bin/python3", "-c", script, path)).toBe("refused\nrefused\nrefused\nTrue\n");
  await expect(writeAt(path, 0, noise(512, "root"))).rejects.toThrow(/Read-only/);
  expect(digestOf(await Deno.readFile(path))).toBe(digestOf(noise(MiB)));
});

test("any user can open a path that they know, and none can list paths or reach the daemon", async () => {
  const { storage, files } = await startStorage();
  const disk = await storage.openDisk("vm", [], MiB);
  await asNobody("dd", "if=/dev/urandom", `of=${disk}`, "count=1", "conv=notrunc,fsync");
  await expect(asNobody("ls", files.mountPoint)).rejects.toThrow(/Permission denied/);
  await expect(asNobody("stat", files.socket)).rejects.toThrow(/Permission denied/);
  const sameNodeOtherName = disk.slice(0, -1) + (disk.endsWith("0") ? "1" : "0");
  await expect(asNobody("cat", sameNodeOtherName)).rejects.toThrow(/No such file/);
});

test("overwrites reuse space, and a discard frees it", async () => {
  const { storage, writableDir } = await startStorage();
  const disk = await storage.openDisk("vm", [], 64 * MiB);
  for (let round = 0; round < 4; round++) await writeAt(disk, 0, noise(8 * MiB, round));
  expect(await diskUsageOf(writableDir)).toBeLessThan(9 * MiB);
  await punchHole(disk, 0, 64 * MiB);
  expect(await diskUsageOf(writableDir)).toBeLessThan(MiB);
  await writeAt(disk, 32 * MiB, noise(8 * MiB));
  const [{ name }] = await Array.fromAsync(Deno.readDir(writableDir));
  expect((await Deno.stat(`${writableDir}/${name}`)).size).toBeLessThan(9 * MiB);
  await storage.release("vm");
  expect(await Array.fromAsync(Deno.readDir(writableDir))).toEqual([]);
});

test("writes stop at the reserve, which is left for the seal", async () => {
  const { storage, dataDir } = await startStorage({ dataBytes: 16 * MiB, reserveBytes: 8 * MiB });
  const disk = await storage.openDisk("vm", [], 64 * MiB);
  await expect(writeAt(disk, 0, noise(12 * MiB))).rejects.toThrow(/No space left/);
  expect(await diskUsageOf(dataDir)).toBeLessThanOrEqual(8 * MiB);
  await writeAt(disk, 0, noise(MiB, "overwrite"));
  const stack = await storage.sealDisk("vm", newLayerId());
  await expect(storage.merge(stack, newLayerId())).rejects.toMatchObject({ code: "disk_full" });
  expect(digestOf(await readAt(disk, 0, MiB))).toBe(digestOf(noise(MiB, "overwrite")));
});

test("a seal on a full disk fails, and a later one has everything", async () => {
  const { storage, dataDir } = await startStorage({ dataBytes: 4 * MiB });
  const disk = await storage.openDisk("vm", [], MiB);
  await writeAt(disk, 0, noise(512 * KiB));
  await expect(Deno.writeFile(`${dataDir}/filler`, noise(4 * MiB))).rejects.toThrow(/No space left/);
  await expect(storage.sealDisk("vm", newLayerId())).rejects.toMatchObject({ code: "disk_full" });
  await Deno.remove(`${dataDir}/filler`);
  await writeAt(disk, 512 * KiB, noise(MiB).subarray(512 * KiB));
  const image = await storage.openImage("vm", await storage.sealDisk("vm", newLayerId()), MiB);
  expect(digestOf(await Deno.readFile(image))).toBe(digestOf(noise(MiB)));
});

test("bad calls are refused with the reason, and leave nothing open", async () => {
  const { storage, addLayer, layersDir } = await startStorage();
  const id = await addLayer(2 * MiB, [MiB, noise(MiB)]);
  const cut = await addLayer(MiB, [0, noise(MiB)]);
  await Deno.truncate(`${layersDir}/${cut}`, MiB);
  const refusals = [
    [() => storage.openDisk("vm", [newLayerId()], MiB), "damaged", /is missing/],
    [() => storage.openDisk("vm", ["../x"], MiB), "invalid", /Not a layer id/],
    [() => storage.openDisk("vm", [id], MiB), "invalid", /do not fit/],
    [() => storage.openDisk("vm", [], 1000), "invalid", /whole sectors/],
    [() => storage.openDisk("vm", [], 2 ** 41), "invalid", /1 TiB/],
    [() => storage.openDisk("x".repeat(200), [], MiB), "invalid", /160 bytes/],
    [() => storage.openImage("vm", Array(256).fill(id), 2 * MiB), "invalid", /255 layers/],
    [() => storage.openImage("vm", [id, cut], 2 * MiB), "damaged", /cut short/],
    [() => storage.sealDisk("vm", newLayerId()), "not_found", /no disk/],
  ];
  for (const [call, code, message] of refusals) {
    await expect(call()).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
  }
  expect(await storage.holdings()).toEqual([]);

  const disk = await storage.openDisk("vm", [], MiB);
  await expect(storage.openDisk("vm", [id], 2 * MiB)).rejects.toThrow(/another disk/);
  await expect(writeAt(disk, MiB - 1, noise(2))).rejects.toThrow(/No space left/);
  await writeAt(disk, 0, noise(2));
  await expect(storage.sealDisk("vm", id)).rejects.toThrow(/exists already/);
});

test("a layer that is cut short while in use gives I/O errors and a warning", async () => {
  const { storage, addLayer, layersDir, logged } = await startStorage();
  const id = await addLayer(MiB, [0, noise(MiB)]);
  const paths = [await storage.openDisk("vm", [id], MiB), await storage.openImage("vm", [id], MiB)];
  await Deno.truncate(`${layersDir}/${id}`, 8 * KiB);
  for (const path of paths) await expect(readAt(path, 512 * KiB, 4 * KiB)).rejects.toThrow(/Input\/output error/);
  await storage.holdings();
  expect(logged.map(({ msg }) => msg)).toContainEqual(expect.stringContaining(id));
});

test("stopping leaves no process, mount or file", async () => {
  const { storage, runDir, writableDir, daemonPid, supervisorPid } = await startStorage();
  await writeAt(await storage.openDisk("vm", [], MiB), 0, noise(MiB));
  await storage.stop();
  expect([await daemonPid(), await supervisorPid()]).toEqual([undefined, undefined]);
  expect(await Deno.readTextFile("/proc/self/mounts")).not.toContain(runDir);
  for (const dir of [runDir, writableDir]) expect(await Array.fromAsync(Deno.readDir(dir))).toEqual([]);
});

test("a daemon that cannot start says why", async () => {
  await expect(startStorage({ writableDir: "/run/brood/writable" })).rejects.toThrow(/must be on one filesystem/);
});
