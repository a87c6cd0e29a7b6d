import { existsSync, globSync } from "node:fs";
import { statfs } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { findRelease, type Release, type ReleaseSearch } from "../hypervisor/firecracker/releases.ts";
import { whyNoHardwareKvm } from "../hypervisor/kvm.ts";
import { messageOf } from "../sys/errors.ts";
import { run } from "../sys/run.ts";
import { gatherTuningFacts, type TuningFacts } from "./tuning.ts";

export interface DoctorOptions extends ReleaseSearch {
  dataDir: string;
}

/** What the checks need to know of a host. */
export interface HostFacts extends TuningFacts {
  uid: number;
  architecture: string;
  kernel: string;
  whyNoKvm?: string;
  /** A string says why the one that was found is unfit. */
  firecracker?: Release | string;
  ublk: "loaded" | "loadable" | "absent";
  maxUblkDevices?: number;
  /** Absent without the keyring. Debian 13's archive is also signed with the key of Debian 12. */
  hasDebianKey?: boolean;
  hasFuse: boolean;
  hasTun: boolean;
  cgroups: { version: 1 | 2; controllers: string[] };
  swapDevices: string[];
  /** The kernel's policy for huge pages in tmpfs. */
  shmemHugePages?: string;
  disk: { path: string; freeBytes: number; isInMemory: boolean; allowsPrograms: boolean };
}

const TMPFS_MAGIC = 0x01021994;

/** Changes nothing on the host, and needs no privilege. */
export async function gatherFacts(options: DoctorOptions): Promise<HostFacts> {
  const unified = await read("/sys/fs/cgroup/cgroup.controllers");
  const keyrings = globSync("/usr/share/keyrings/debian-archive-*");
  return {
    ...await gatherTuningFacts(),
    uid: Deno.uid() ?? -1,
    architecture: Deno.build.arch,
    kernel: Deno.osRelease(),
    whyNoKvm: await whyNoHardwareKvm(),
    firecracker: await findRelease(options).catch(messageOf),
    ublk: existsSync("/dev/ublk-control")
      ? "loaded"
      : await run(["modprobe", "--dry-run", "ublk_drv"]).then(() => "loadable" as const, () => "absent" as const),
    maxUblkDevices: Number(await read("/sys/module/ublk_drv/parameters/ublks_max") ?? Infinity),
    hasDebianKey: keyrings.length > 0 ? keyrings.some((path) => /bookworm|trixie/.test(path)) : undefined,
    hasFuse: existsSync("/dev/fuse"),
    hasTun: existsSync("/dev/net/tun"),
    cgroups: unified === undefined
      ? { version: 1, controllers: ["memory", "cpu", "pids"].filter((name) => existsSync(`/sys/fs/cgroup/${name}`)) }
      : { version: 2, controllers: unified.trim().split(" ") },
    swapDevices: (await read("/proc/swaps") ?? "").trim().split("\n").slice(1).map((line) => line.split(/\s/)[0]),
    shmemHugePages: (await read("/sys/kernel/mm/transparent_hugepage/shmem_enabled"))?.match(/\[(\w+)]/)?.[1],
    disk: await describeDisk(resolve(options.dataDir)),
  };
}

function read(path: string): Promise<string | undefined> {
  return Deno.readTextFile(path).catch(() => undefined);
}

/** The data directory may not exist yet. */
async function describeDisk(path: string): Promise<HostFacts["disk"]> {
  let existing = path;
  while (!existsSync(existing)) existing = dirname(existing);
  const { bavail, bsize, type } = await statfs(existing);
  const options = await run(["findmnt", "--noheadings", "--output", "OPTIONS", "--target", existing]).catch(() => "");
  return {
    path,
    freeBytes: bavail * bsize,
    isInMemory: type === TMPFS_MAGIC,
    allowsPrograms: !/\bnoexec\b/.test(options),
  };
}
