import { join } from "node:path";
import { VmmError } from "../../sys/errors.ts";
import type {
  FirecrackerSettings,
  Hypervisor,
  HypervisorIdentity,
  Jail,
  RateLimits,
  Shape,
  Vm,
} from "../hypervisor.ts";
import { connectOnceListening } from "../jailed.ts";
import { isAtLeast } from "../version.ts";
import { Chroot, JAILER_ID, LAUNCHER_NAME } from "./chroot.ts";
import { assertExactExtents } from "./diff.ts";
import { FirecrackerVm } from "./firecracker-vm.ts";
import { installProgram, keepRelease, type Release } from "./releases.ts";
import { DESCRIBE, JAILED, preparationRequests } from "./requests.ts";
import { trampolineTo } from "./trampoline.ts";

/** A larger guest's memory is in several regions, whose diffs earlier releases can write at the wrong offsets. */
const ONE_REGION_MIB = 3072;
const SOUND_DIFFS_SINCE = "1.14.2";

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
  return firecrackerDriver({ version: release.version, releases, launcherPath, rateLimits });
}

export function firecrackerDriver(settings: FirecrackerSettings): Hypervisor {
  const { releases, launcherPath, rateLimits } = settings;

  function whyCannotRestore({ name, version }: Omit<HypervisorIdentity, "accelerator">): string | undefined {
    if (name !== "firecracker") return `it was taken by ${name}, and this host runs Firecracker`;
    if (!releases.has(version)) return `it needs Firecracker ${version}, which this host has never had`;
  }

  return {
    identity: { name: "firecracker", version: settings.version, accelerator: "kvm" },
    settings,
    memoryDiffBase: "previous-capture",
    overheadMiB: 128,
    whyCannotRestore,
    whyCannotRun({ memoryMiB }: Shape, version: string): string | undefined {
      if (memoryMiB <= ONE_REGION_MIB || isAtLeast(version, SOUND_DIFFS_SINCE)) return undefined;
      return `Firecracker ${version} can corrupt the snapshots of a guest with more than ${ONE_REGION_MIB} MiB, `
        + `which needs ${SOUND_DIFFS_SINCE} or later`;
    },
    async spawn(jail: Jail, shape: Shape, version: string): Promise<Vm> {
      const obstacle = whyCannotRestore({ name: "firecracker", version });
      if (obstacle) throw new VmmError("incompatible", `The snapshot cannot be restored here: ${obstacle}`);
      assertExactExtents(jail.dir);
      const chroot = new Chroot(jail);
      await launch(jail, chroot, releases.get(version)!, launcherPath);
      const vm = new FirecrackerVm(jail, chroot, { version, shape, rateLimits });
      try {
        for (const request of preparationRequests(version)) await vm.request(request);
        return vm;
      } catch (error) {
        await vm.close();
        throw error;
      }
    },
    async adopt(jail: Jail, shape: Shape, version: string): Promise<Vm> {
      const vm = new FirecrackerVm(jail, new Chroot(jail), { version, shape, rateLimits });
      // Requests are served in turn, so this also waits out one that the former server left running.
      await vm.request(DESCRIBE);
      return vm;
    },
  };
}

/** Resolves once Firecracker listens. */
async function launch(jail: Jail, chroot: Chroot, release: Release, launcherPath: string): Promise<void> {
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
