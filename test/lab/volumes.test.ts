import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { forkAll, PATIENT, sh } from "../support/guest.ts";
import { SLOWDOWN, TestServer } from "../support/server.ts";
import { release } from "./installed-firecracker.ts";
import { dataDirWithLinkedDisks } from "./linked-disks.ts";

test.skipIf(!release)(
  "a shared volume and drives work on Firecracker and ublk, through a pause and a fork",
  async () => {
    await using server = new TestServer({ BROOD_HYPERVISOR: "firecracker", BROOD_DISK_TRANSPORT: "ublk" });
    server.dataDir = await dataDirWithLinkedDisks();
    await server.start();
    const volumes = [
      { name: "shared", limitMB: 16 },
      { name: "own", sizeMB: 64 },
      { name: "fixed", sizeMB: 64, mode: "ro" },
    ];
    for (const volume of volumes) await server.expect(201, "POST", "/volumes", volume);
    const volumeMounts = Object.fromEntries(volumes.map(({ name }) => [`/${name}`, name]));
    const sandbox = await Sandbox.create({ ...server.sdkOptions, ...PATIENT, volumeMounts });

    await sh(sandbox, "echo parent | tee /shared/log /own/log");
    await sandbox.pause();
    await sandbox.connect(PATIENT);
    const [child] = await forkAll(sandbox, 1);
    await sh(child, "echo child | tee -a /shared/log /own/log");
    const fromDisk = "sync; echo 3 >/proc/sys/vm/drop_caches; echo $(cat /shared/log) / $(cat /own/log) / $(ls /fixed)";
    expect(await sh(sandbox, fromDisk, { user: "root" })).toBe("parent child / parent / lost+found");
    expect(await sh(child, fromDisk, { user: "root" })).toBe("parent child / parent child / lost+found");
  },
  100_000 * SLOWDOWN,
);
