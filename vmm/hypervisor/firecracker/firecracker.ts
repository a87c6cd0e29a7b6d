import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { VmmError } from "../../errors.ts";
import type { Cell, Hypervisor, HypervisorIdentity, RateLimits, Shape, Vm } from "../hypervisor.ts";
import { assertExactExtents } from "./diff.ts";
import { FirecrackerVm } from "./firecracker-vm.ts";
import { Jail, JAILER_ID, LAUNCHER_NAME } from "./jail.ts";
import { installProgram, keepRelease, type Release } from "./releases.ts";
import { DESCRIBE, JAILED, preparationRequests } from "./requests.ts";
import { trampolineTo } from "./trampoline.ts";

const START_TIMEOUT_MS = 120_000;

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
    async spawn(cell: Cell, shape: Shape, version: string): Promise<Vm> {
      const obstacle = whyCannotRestore({ name: "firecracker", version });
      if (obstacle) throw new VmmError("incompatible", `The snapshot cannot be restored here: ${obstacle}`);
      assertExactExtents(cell.dir);
      await launch(cell, releases.get(version)!, launcherPath);
      const vm = new FirecrackerVm(cell, { version, shape, rateLimits });
      for (const request of preparationRequests(version)) await vm.request(request);
      return vm;
    },
    async adopt(cell: Cell, shape: Shape, version: string): Promise<Vm> {
      const vm = new FirecrackerVm(cell, { version, shape, rateLimits });
      // Requests are served in turn, so this also waits out one that the former server left running.
      await vm.request(DESCRIBE);
      return vm;
    },
  };
}

/** Resolves once Firecracker listens. */
async function launch(cell: Cell, release: Release, launcherPath: string): Promise<void> {
  const jail = new Jail(cell);
  jail.create();
  await jail.lend({ [JAILED.program]: release.firecrackerPath }, async () => {
    // The cell has the cgroup and the network namespace. Given no flag for either, the jailer leaves both alone.
    // dprint-ignore
    cell.launch([
      release.jailerPath, "--id", JAILER_ID, "--exec-file", launcherPath, "--chroot-base-dir", cell.dir,
      "--uid", String(cell.uid), "--gid", String(cell.uid),
      "--", "--api-sock", JAILED.apiSocket, "--level", "Error",
    ]);
    await untilListening(jail.root + JAILED.apiSocket, cell.exited);
  });
  Deno.renameSync(jail.root + JAILED.apiSocket, jail.outside(JAILED.apiSocket));
}

async function untilListening(path: string, exited: AbortSignal): Promise<void> {
  const startedMs = performance.now();
  for (let waitedMs = 0; waitedMs < START_TIMEOUT_MS; waitedMs = performance.now() - startedMs) {
    exited.throwIfAborted();
    const connection = existsSync(path) && await Deno.connect({ transport: "unix", path }).catch(() => undefined);
    if (connection) return connection.close();
    await sleep(Math.max(1, waitedMs / 10));
  }
  throw new Error(`Firecracker did not start within ${START_TIMEOUT_MS / 1000} s`);
}
