/** What a host needs in order to start VMs quickly, hold thousands, keep tenants apart and leave Brood alone. */
import { existsSync } from "node:fs";
import { packageFile } from "../sys/package-files.ts";
import { ok, type Verdict, warn } from "./verdict.ts";

/** A value is absent if the kernel has no such thing, or does not show it here. */
export interface TuningFacts {
  favorsDynamicCgroups?: boolean;
  /** KVM mitigates iTLB multihit, or stands ready to, on a CPU that does not have that fault. */
  hasNeedlessNxMitigation: boolean;
  maxConnections?: number;
  maxNeighbours?: number;
  isSmtActive: boolean;
  isKsmRunning: boolean;
  needrestartMayRestartUs: boolean;
  networkdMayRemoveOurRoute: boolean;
}

export const TUNE_REMEDY = `As root on the host, and at each boot: ${packageFile("infra/deploy/tune-host")}`;

export const NEEDRESTART_EXEMPTION = {
  path: "/etc/needrestart/conf.d/brood.conf",
  text: "$nrconf{override_rc}{qr(^brood\\.service$)} = 0;\n",
};

export const NETWORKD_EXEMPTION = {
  path: "/etc/systemd/networkd.conf.d/brood.conf",
  text: "[Network]\nManageForeignRoutes=no\n",
};

const ADVISED_CONNECTIONS = 2 ** 20;
const ADVISED_NEIGHBOURS = 16_384;

export async function gatherTuningFacts(rootDir = ""): Promise<TuningFacts> {
  const read = (path: string) => Deno.readTextFile(rootDir + path).then((text) => text.trim(), () => undefined);
  const readNumber = async (path: string) => Number(await read(path)) || undefined;
  const has = (path: string) => existsSync(rootDir + path);
  const cgroupOptions = (await read("/proc/mounts"))?.match(/^\S+ \/sys\/fs\/cgroup cgroup2 (\S+)/m)?.[1];
  const isCpuSafe = await read("/sys/devices/system/cpu/vulnerabilities/itlb_multihit") === "Not affected";
  const nxHugePages = await read("/sys/module/kvm/parameters/nx_huge_pages") ?? "never";
  return {
    favorsDynamicCgroups: cgroupOptions?.includes("favordynmods"),
    hasNeedlessNxMitigation: isCpuSafe && nxHugePages !== "never",
    maxConnections: await readNumber("/proc/sys/net/netfilter/nf_conntrack_max"),
    maxNeighbours: await readNumber("/proc/sys/net/ipv4/neigh/default/gc_thresh3"),
    isSmtActive: await read("/sys/devices/system/cpu/smt/active") === "1",
    isKsmRunning: await read("/sys/kernel/mm/ksm/run") === "1",
    needrestartMayRestartUs: has("/usr/sbin/needrestart") && !has(NEEDRESTART_EXEMPTION.path),
    networkdMayRemoveOurRoute: has("/run/systemd/netif/state") && !has(NETWORKD_EXEMPTION.path),
  };
}

const toWrite = ({ path, text }: { path: string; text: string }): string =>
  `Deploy, or put this in ${path}: ${text.trim().replace("\n", " and then ")}`;

export const TUNING_CHECKS = {
  latency({ favorsDynamicCgroups, hasNeedlessNxMitigation }: TuningFacts): Verdict {
    const faults = [
      favorsDynamicCgroups === false && "cgroups are mounted without favordynmods",
      hasNeedlessNxMitigation && "KVM's nx_huge_pages is not `never`, which this CPU allows",
    ].filter(Boolean);
    if (faults.length === 0) return ok("nothing is known to delay a VM's start");
    return warn(`VMs start slowly: ${faults.join("; ")}`, TUNE_REMEDY);
  },

  tables({ maxConnections = Infinity, maxNeighbours = Infinity }: TuningFacts): Verdict {
    const faults = [
      maxConnections < ADVISED_CONNECTIONS && `nf_conntrack_max is ${maxConnections}`,
      maxNeighbours < ADVISED_NEIGHBOURS && `the neighbours' gc_thresh3 is ${maxNeighbours}`,
    ].filter(Boolean);
    if (faults.length === 0) return ok("no small limit on connections or neighbours");
    return warn(`a busy host will drop packets: ${faults.join("; ")}`, TUNE_REMEDY);
  },

  smt({ isSmtActive }: TuningFacts): Verdict {
    if (!isSmtActive) return ok("off");
    return warn("on, so a guest may spy on another that shares its core", "If tenants are strangers, boot with nosmt.");
  },

  ksm({ isKsmRunning }: TuningFacts): Verdict {
    if (!isKsmRunning) return ok("off");
    return warn("on, so a guest may learn which pages another has", "echo 2 > /sys/kernel/mm/ksm/run");
  },

  needrestart({ needrestartMayRestartUs }: TuningFacts): Verdict {
    if (!needrestartMayRestartUs) return ok("absent, or leaves Brood alone");
    return warn("an update of a library would pause every sandbox", toWrite(NEEDRESTART_EXEMPTION));
  },

  networkd({ networkdMayRemoveOurRoute }: TuningFacts): Verdict {
    if (!networkdMayRemoveOurRoute) return ok("not running, or leaves Brood's route alone");
    return warn("it removes Brood's route when it restarts", toWrite(NETWORKD_EXEMPTION));
  },
};
