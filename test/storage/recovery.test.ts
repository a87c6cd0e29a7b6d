import { dirname } from "node:path";
import { expect, test } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { namesIn } from "../../vmm/sys/files.ts";
import { run } from "../../vmm/sys/run.ts";
import { killRepeatedly, startCheckedWriter } from "./crashes.ts";
import { digestOf, MiB, noise, readAt, startStorage, until, writeAt } from "./fixture.ts";

test("a busy guest sees no error and no wrong byte while the daemon is killed again and again", async () => {
  await killRepeatedly(await startStorage(), 12);
});

test("the daemon comes back with no server running, and the next server adopts it", async () => {
  const host = await startStorage();
  const writer = await startCheckedWriter(host);
  const holdings = await host.storage.holdings();
  host.storage.detach();
  await host.killDaemon();
  await writer.makesProgress();
  const pid = await host.daemonPid();
  expect(await (await host.reopen()).holdings()).toEqual(holdings);
  expect(await host.daemonPid()).toBe(pid);
  await writer.finish();
});

test("a server with other settings restarts the daemon under its guests", async () => {
  const host = await startStorage();
  const writer = await startCheckedWriter(host);
  const pid = await host.daemonPid();
  await host.reopen({ reserveBytes: MiB });
  expect(await host.daemonPid()).not.toBe(pid);
  await writer.makesProgress();
  await writer.finish();
});

test("guests wait out an upgrade that cannot start, until it is rolled back", async () => {
  const host = await startStorage();
  const writer = await startCheckedWriter(host);
  await expect(host.reopen({ writableDir: "/nonexistent" })).rejects.toThrow(/cannot start/);
  await host.reopen({ writableDir: host.writableDir });
  await writer.makesProgress();
  await writer.finish();
});

test("a supervisor that is killed is replaced", async () => {
  const host = await startStorage();
  const writer = await startCheckedWriter(host);
  const [supervisor, daemon] = [await host.supervisorPid(), await host.daemonPid()];
  Deno.kill(supervisor, "SIGKILL");
  await until(async () => expect([daemon, undefined]).not.toContain(await host.daemonPid()));
  await writer.makesProgress();
  await host.killDaemon();
  await writer.makesProgress();
  await writer.finish();
});

test("the daemon is in no server's session, so a Ctrl-C does not reach it", async () => {
  const host = await startStorage();
  const session = await run(["ps", "-o", "sid=", "-p", `${await host.daemonPid()}`]);
  expect(Number(session)).toBe(await host.supervisorPid());
});

test.each(["before", "after"])("a seal that is cut short %s its rename loses nothing", async (moment) => {
  const host = await startStorage();
  const disk = await host.storage.openDisk("vm", [], MiB);
  await writeAt(disk, 0, noise(MiB));
  const [{ name }] = await Array.fromAsync(Deno.readDir(host.writableDir));
  const table = await Deno.readFile(`${host.files.tablesDir}/${name}`);
  const id = newLayerId();
  await host.storage.sealDisk("vm", id);
  // Undo the steps that the killed daemon is not to have reached.
  await Deno.writeFile(`${host.files.tablesDir}/${name}`, table);
  if (moment === "before") await Deno.rename(`${host.layersDir}/${id}`, `${host.writableDir}/${name}`);
  await host.killDaemon();

  expect(await host.storage.holdings()).toEqual([{ owner: "vm", layers: moment === "before" ? [] : [id] }]);
  expect(digestOf(await readAt(disk, 0, MiB))).toBe(digestOf(noise(MiB)));
  expect(await host.storage.sealDisk("vm", id)).toEqual([id]);
  expect(await Array.fromAsync(Deno.readDir(host.files.tablesDir))).toEqual([]);
  expect(digestOf(await readAt(disk, 0, MiB))).toBe(digestOf(noise(MiB)));
});

test("after the loss of all processes the leftovers are swept and sealed layers are whole", async () => {
  const host = await startStorage();
  const disk = await host.storage.openDisk("vm", [], MiB);
  await writeAt(disk, 0, noise(MiB));
  const stack = await host.storage.sealDisk("vm", newLayerId());
  await writeAt(disk, 0, noise(MiB, "never sealed"));
  for (const pid of [await host.supervisorPid(), await host.daemonPid()]) Deno.kill(pid, "SIGKILL");

  const storage = await host.reopen();
  expect(await storage.holdings()).toEqual([]);
  expect(await Array.fromAsync(Deno.readDir(host.writableDir))).toEqual([]);
  expect((await Deno.readTextFile("/proc/self/mounts")).split(host.files.mountPoint)).toHaveLength(2);
  expect(digestOf(await Deno.readFile(await storage.openDisk("vm", stack, MiB)))).toBe(digestOf(noise(MiB)));
});

test("disks are spread over the daemons, which are killed, adopted and stopped each with its own", async () => {
  const host = await startStorage({ daemons: 3 });
  const base = await host.addLayer(MiB, [0, noise(4096)]);
  const owners = ["a", "b", "c", "d", "e", "f"];
  const disks = await Promise.all(owners.map((owner) => host.storage.openDisk(owner, [base], MiB)));
  expect([...Map.groupBy(disks, (path) => dirname(path)).values()].map(({ length }) => length)).toEqual([2, 2, 2]);
  const images = await Promise.all(owners.map((owner) => host.storage.openImage(owner, [base], MiB)));
  expect(new Set(images).size).toBe(1);
  for (const [at, owner] of owners.entries()) await writeAt(disks[at], 0, noise(MiB, owner));

  const pids = await run(["pgrep", "--full", `deno run .*daemon/main.ts ${host.runDir} `]);
  for (const pid of pids.trim().split("\n")) Deno.kill(Number(pid), "SIGKILL");
  const storage = await host.reopen({ daemons: 1 });
  expect((await storage.holdings()).map(({ owner }) => owner).sort()).toEqual(owners);
  for (const [at, owner] of owners.entries()) {
    expect(await storage.openDisk(owner, [base], MiB)).toBe(disks[at]);
    const image = await storage.openImage(owner, await storage.sealDisk(owner, newLayerId()), MiB);
    expect(digestOf(await Deno.readFile(image))).toBe(digestOf(noise(MiB, owner)));
    await writeAt(disks[at], 0, noise(512));
    if (at < 3) await storage.release(owner);
  }
  expect(await storage.holdings()).toHaveLength(3);
  await storage.stop();
  expect([await namesIn(host.runDir), await namesIn(host.writableDir), await host.daemonPid()]).toEqual([
    [],
    [],
    undefined,
  ]);

  await Deno.writeTextFile(`${host.writableDir}/2-${newLayerId()}`, "left by a host that had more cores");
  await host.reopen();
  expect(await namesIn(host.writableDir)).toEqual([]);
});
