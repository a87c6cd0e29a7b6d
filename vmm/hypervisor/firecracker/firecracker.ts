import { join } from "node:path";
import { VmmError } from "../../sys/errors.ts";
import type { Hypervisor, HypervisorIdentity, Jail, RateLimits, Shape, Vm } from "../hypervisor.ts";
import { connectOnceListening } from "../jailed.ts";
import { Chroot, JAILER_ID, LAUNCHER_NAME } from "./chroot.ts";
import { assertExactExtents } from "./diff.ts";
import { FirecrackerVm } from "./firecracker-vm.ts";
import { installProgram, keepRelease, type Release } from "./releases.ts";
import { DESCRIBE, JAILED, preparationRequests } from "./requests.ts";
import { trampolineTo } from "./trampoline.ts";

export interface FirecrackerOptions {
  release: Release;
  dataDir: string;
  rateLimits: RateLimits;
}

export async function openFirecracker({ release, dataDir, rateLimits }: FirecrackerOptions): Promise<Hypervisor> {
  const dir = join(dataDir, "firecracker");
  const releases = await keepRelease(dir, release);
  const launcherPath = join(dir, LAUNCHER_NAME);
  await installProgram(launcherPath, trampolineTo(JAILED.program));

  function whyCannotRestore({ name, version }: Omit<HypervisorIdentity, "accelerator">): string | undefined {
    if (name !== "firecracker") return `it was taken by ${name}, and this host runs Firecracker`;
    if (!releases.has(version)) return `it needs Firecracker ${version}, which this host has never had`;
  }

  return {
    identity: { name: "firecracker", version: release.version, accelerator: "kvm" },
    memoryDiffBase: "previous-capture",
    overheadMiB: 128,
    whyCannotRestore,
    async spawn(jail: Jail, shape: Shape, version: string): Promise<Vm> {
      const obstacle = whyCannotRestore({ name: "firecracker", version });
      if (obstacle) throw new VmmError("incompatible", `The snapshot cannot be restored here: ${obstacle}`);
      assertExactExtents(jail.dir);
      await launch(jail, releases.get(version)!, launcherPath);
      const vm = new FirecrackerVm(jail, { version, shape, rateLimits });
      for (const request of preparationRequests(version)) await vm.request(request);
      return vm;
    },
    async adopt(jail: Jail, shape: Shape, version: string): Promise<Vm> {
      const vm = new FirecrackerVm(jail, { version, shape, rateLimits });
      // Requests are served in turn, so this also waits out one that the former server left running.
      await vm.request(DESCRIBE);
      return vm;
    },
  };
}

/** Resolves once Firecracker listens. */
async function launch(jail: Jail, release: Release, launcherPath: string): Promise<void> {
  const chroot = new Chroot(jail);
  chroot.create();
  await chroot.whileMounted({ [JAILED.program]: release.firecrackerPath }, async () => {
    // The jail has the cgroup and the network namespace. Given no flag for either, the jailer leaves both alone.
    // dprint-ignore
    jail.launch([
      release.jailerPath, "--id", JAILER_ID, "--exec-file", launcherPath, "--chroot-base-dir", jail.dir,
      "--uid", String(jail.uid), "--gid", String(jail.uid),
      "--", "--api-sock", JAILED.apiSocket, "--level", "Error",
    ]);
    (await connectOnceListening(chroot.root + JAILED.apiSocket, jail.exited)).close();
  });
  Deno.renameSync(chroot.root + JAILED.apiSocket, chroot.outside(JAILED.apiSocket));
}
