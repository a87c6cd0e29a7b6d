/** Attached drives, and the volumes that are drives. Every sandbox has the same devices, so they are booted once. */
import { Sandbox } from "e2b";
import { afterAll, beforeAll, expect, test } from "vitest";
import { digestOf } from "../../vmm/sys/bytes.ts";
import { storedBytesOf, vmsOf } from "../support/footprint.ts";
import { forkAll, PATIENT, sh } from "../support/guest.ts";
import { busyboxEntries, imageOf, layerOf } from "../support/image-fixtures.ts";
import { startRegistry } from "../support/registry.ts";
import { eventually, useServer } from "../support/server.ts";

const registry = await startRegistry();
const server = useServer({ BROOD_PRIVATE_REGISTRIES: registry.url }, { killAfterEach: true });
afterAll(() => registry.stop());

const SIZE_MB = 64;
const DATASET = layerOf([{ path: "part/words", content: "from the image" }]);
let image, dataset;
beforeAll(async () => {
  image = await registry.push("root", imageOf([layerOf(busyboxEntries())]));
  dataset = await registry.push("dataset", imageOf([DATASET]));
});

const request = (fields) => ({ image, cpuCount: 1, memoryMB: 256, timeout: 3600, ...fields });
const connect = ({ sandboxID }) => Sandbox.connect(sandboxID, PATIENT);
const start = async (fields) => connect(await server.expect(201, "POST", "/sandboxes-cold", request(fields)));
const withDrives = () => ({
  attachedDrives: [
    { driveID: "scratch", diskSizeMB: SIZE_MB },
    { driveID: "data", source: { image: dataset }, subPath: "part", mountPath: "/data", diskSizeMB: SIZE_MB },
  ],
});
const withVolume = (name) => ({ volumeMounts: [{ name, path: "/scratch" }, { name: "fixed", path: "/data" }] });
const newVolume = (fields) => server.expect(201, "POST", "/volumes", { sizeMB: SIZE_MB, ...fields });

test("drives are captured, forked and rolled back with their sandbox", async () => {
  const sandbox = await start(withDrives());
  expect(await sh(sandbox, "cat /data/words; touch /data/new 2>&1; echo one >/mnt/scratch/state"))
    .toMatch(/^from the image.*Read-only file system/);
  const { snapshotId } = await sandbox.createSnapshot();
  const [child] = await forkAll(sandbox, 1);
  await sh(sandbox, "echo two >/mnt/scratch/state");
  const fromDisk = "sync; echo 3 >/proc/sys/vm/drop_caches; cat /mnt/scratch/state";
  await server.stop("SIGKILL");
  await server.start();
  await sandbox.pause();
  expect([await sh(await sandbox.connect(PATIENT), fromDisk), await sh(child, fromDisk)]).toEqual(["two", "one"]);
  await server.expect(204, "POST", `/sandboxes/${sandbox.sandboxId}/rollback`, { snapshotID: snapshotId });
  expect(await sh(sandbox, fromDisk)).toBe("one");

  await sh(child, "echo three >/mnt/scratch/state");
  await child.pause({ mode: "filesystem" });
  expect(await sh(await child.connect(PATIENT), "cat /mnt/scratch/state /data/words")).toBe("three\nfrom the image");
  await Sandbox.deleteSnapshot(snapshotId);
});

test("another sandbox with the same drives fetches and stores nothing more", async () => {
  await server.request("POST", "/gc");
  const layers = { dataDir: `${server.dataDir}/layers` };
  const [served, stored] = [registry.requests.length, await storedBytesOf(layers)];
  expect(await sh(await start(withDrives()), "cat /data/words")).toBe("from the image");
  expect(registry.requests.slice(served).join()).not.toContain(digestOf(DATASET.blob));
  expect(await storedBytesOf(layers)).toBeLessThanOrEqual(stored);
});

test("an exclusive volume has one writer, and keeps what that wrote however it ends", async () => {
  await newVolume({ name: "fixed", mode: "ro", image: dataset });
  expect(await newVolume({ name: "work" })).toMatchObject({ mode: "exclusive", status: "ready", sizeMB: SIZE_MB });
  const endings = {
    killed: (sandbox) => sandbox.kill(),
    paused: (sandbox) => sandbox.pause().then(() => sandbox.kill()),
    async lost(sandbox) {
      await sh(sandbox, "sync");
      Deno.kill((await vmsOf(server)).get(sandbox.sandboxId).pid, "SIGKILL");
      await eventually(() => server.expect(200, "GET", `/sandboxes/${sandbox.sandboxId}/termination`));
    },
  };
  for (const [word, end] of Object.entries(endings)) {
    const sandbox = await start(withVolume("work"));
    await sh(sandbox, `echo ${word} >>/scratch/log`);
    await server.expect(409, "POST", "/sandboxes-cold", request(withVolume("work")));
    await server.expect(409, "POST", "/volumes", { name: "copy", fromVolume: "work" });
    for (const name of ["work", "fixed"]) await server.expect(409, "DELETE", `/volumes/${name}`);
    await end(sandbox);
  }
  await server.request("POST", "/gc");
  await newVolume({ name: "copy", fromVolume: "work" });
  await server.expect(204, "DELETE", "/volumes/work");
  expect(await sh(await start(withVolume("copy")), "cat /scratch/log /data/part/words")).toBe(
    "killed\npaused\nlost\nfrom the image",
  );
});

test("a fork, or a sandbox made from a snapshot, gets a copy that outlives it", async () => {
  const source = await start(withVolume("copy"));
  await sh(source, "echo source >/scratch/log");
  const { snapshotId: templateID } = await source.createSnapshot();
  const [child] = await forkAll(source, 1);
  const restored = await connect(await server.expect(201, "POST", "/v2/sandboxes", { templateID }));
  const refused = await server.expect(400, "POST", "/v2/sandboxes", {
    templateID,
    volumeMounts: [{ name: "fixed", path: "/more" }],
  });
  expect(refused.message).toContain("no device for a further drive");
  for (const sandbox of [child, restored]) {
    const name = `copy-${sandbox.sandboxId}`;
    expect((await sandbox.getInfo()).volumeMounts).toContainEqual({ name, path: "/scratch" });
    await sh(sandbox, "echo $E2B_SANDBOX_ID >>/scratch/log");
    await sandbox.kill();
    expect(await sh(await start(withVolume(name)), "cat /scratch/log")).toBe(`source\n${sandbox.sandboxId}`);
  }
  expect(await sh(source, "cat /scratch/log")).toBe("source");
});

test.each([
  [[{ driveID: "a" }, { driveID: "a", mountPath: "/b" }], "the same driveID"],
  [[{ driveID: "a/b" }], "driveID"],
  [[{ driveID: "a", mountPath: "/dev/a" }], "belongs to the system"],
  [[{ driveID: "a", subPath: "../b" }], "relative path"],
])("the drives %j are refused", async (attachedDrives, words) => {
  expect((await server.expect(400, "POST", "/sandboxes-cold", request({ attachedDrives }))).message).toContain(words);
});
