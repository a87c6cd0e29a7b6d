import { expect, test } from "vitest";
import { formatFindings, judge } from "../../vmm/doctor/doctor.ts";

const GIB = 2 ** 30;
const disk = { path: "/data", freeBytes: 100 * GIB, isInMemory: false, allowsPrograms: true };
const FIT_HOST = {
  uid: 0,
  architecture: "x86_64",
  kernel: "6.12.1-amd64",
  firecracker: { version: "1.16.1", firecrackerPath: "/bin/firecracker", jailerPath: "/bin/jailer" },
  ublk: "loaded",
  maxUblkDevices: 65536,
  hasDebianKey: true,
  favorsDynamicCgroups: true,
  maxConnections: 2 ** 20,
  maxNeighbours: 65536,
  hasFuse: true,
  hasTun: true,
  cgroups: { version: 2, controllers: ["cpu", "io", "memory", "pids"] },
  swapDevices: [],
  shmemHugePages: "never",
  disk,
};

const faults = (change) => judge({ ...FIT_HOST, ...change }).filter(({ status }) => status !== "ok");

test("a fit host has no fault", () => {
  expect(faults({})).toEqual([]);
  expect(faults({ kernel: "6.8.0-31-generic" })).toEqual([]);
  expect(faults({ kernel: "7.0.0", maxUblkDevices: 64 })).toEqual([]);
});

test.for([
  ["user", "fail", { uid: 1000 }, /sudo/],
  ["kernel", "fail", { architecture: "aarch64" }, /x86-64/],
  ["kernel", "warn", { kernel: "6.1.0-37-amd64" }, /newer kernel/],
  ["kvm", "warn", { whyNoKvm: "there is no /dev/kvm", firecracker: undefined }, /kvm_intel/],
  ["firecracker", "warn", { firecracker: undefined }, /npm run setup/],
  ["firecracker", "fail", { firecracker: "Cannot run /bin/jailer" }, /jailer/],
  ["firecracker", "fail", { shmemHugePages: "force" }, /shmem_enabled/],
  ["ublk", "warn", { ublk: "loadable" }, /modprobe ublk_drv/],
  ["ublk", "warn", { ublk: "absent" }, /linux-modules-extra/],
  ["firecracker", "warn", { firecracker: { ...FIT_HOST.firecracker, version: "1.15.2" } }, /1\.16/],
  ["ublk", "warn", { maxUblkDevices: 64 }, /tune-host/],
  ["keyring", "warn", { hasDebianKey: false }, /Ubuntu 24.04/],
  ["latency", "warn", { favorsDynamicCgroups: false }, /tune-host/],
  ["latency", "warn", { hasNeedlessNxMitigation: true }, /tune-host/],
  ["tables", "warn", { maxConnections: 262144 }, /tune-host/],
  ["tables", "warn", { maxNeighbours: 1024 }, /tune-host/],
  ["smt", "warn", { isSmtActive: true }, /nosmt/],
  ["ksm", "warn", { isKsmRunning: true }, /ksm\/run/],
  ["needrestart", "warn", { needrestartMayRestartUs: true }, /override_rc/],
  ["networkd", "warn", { networkdMayRemoveOurRoute: true }, /ManageForeignRoutes=no/],
  ["fuse", "fail", { hasFuse: false }, /modprobe fuse/],
  ["tun", "fail", { hasTun: false }, /modprobe tun/],
  ["cgroups", "fail", { cgroups: { version: 2, controllers: ["cpu", "pids"] } }, /cgroup_disable/],
  ["cgroups", "warn", { cgroups: { ...FIT_HOST.cgroups, version: 1 } }, /unified_cgroup_hierarchy/],
  ["swap", "warn", { swapDevices: ["/swap.img"] }, /swapoff/],
  ["disk", "fail", { disk: { ...disk, freeBytes: GIB } }, /Free some space/],
  ["disk", "warn", { disk: { ...disk, freeBytes: 10 * GIB } }, /Free some space/],
  ["disk", "warn", { disk: { ...disk, isInMemory: true } }, /Mount a disk/],
  ["disk", "warn", { disk: { ...disk, allowsPrograms: false } }, /Remount/],
])("%s: %s, with a remedy, for %j", ([check, status, change, remedy]) => {
  const found = faults(change);
  expect(found).toMatchObject([{ check, status, remedy: expect.stringMatching(remedy) }]);
  expect(formatFindings(found)).toMatch(remedy);
});
