import { isAtLeast } from "../hypervisor/version.ts";
import type { HostFacts } from "./facts.ts";
import { TUNE_REMEDY, TUNING_CHECKS } from "./tuning.ts";
import { fail, ok, type Verdict, warn } from "./verdict.ts";

const OLDEST_KERNEL = "6.8";
/** Before it, the limit on ublk devices binds root too. */
const UNLIMITED_UBLK_KERNEL = "6.15";
const ADVISED_UBLK_DEVICES = 4096;
const ADVISED_FIRECRACKER = "1.16";
const GIB = 2 ** 30;
const [NEEDED_DISK_GIB, ADVISED_DISK_GIB] = [2, 20];
const CONTROLLERS = ["memory", "cpu", "pids"];

export const CHECKS = {
  user({ uid }: HostFacts): Verdict {
    return uid === 0 ? ok("root") : fail("not root, which VMs and their networks need", "Run Brood with sudo.");
  },

  kernel({ architecture, kernel }: HostFacts): Verdict {
    if (architecture !== "x86_64") return fail(`${architecture} is not supported`, "Use an x86-64 host.");
    if (isAtLeast(kernel, OLDEST_KERNEL)) return ok(kernel);
    return warn(
      `${kernel} is older than ${OLDEST_KERNEL}`,
      "Install a newer kernel and reboot. Ubuntu 24.04 and Debian 13 come with one.",
    );
  },

  kvm({ whyNoKvm }: HostFacts): Verdict {
    if (!whyNoKvm) return ok("hardware virtualization works");
    return warn(
      `${whyNoKvm}, so guests are emulated: slow, and no security boundary`,
      "Use a bare-metal host, or turn on VT-x, AMD-V or nested virtualization. Then: modprobe kvm_intel (or kvm_amd)",
    );
  },

  firecracker({ firecracker, whyNoKvm, shmemHugePages }: HostFacts): Verdict {
    if (whyNoKvm) return ok("not used without KVM");
    const install = "Run `npm run setup`, or set BROOD_FIRECRACKER to a release that has its jailer beside it.";
    if (!firecracker) return warn("not installed, so guests run on QEMU", install);
    if (typeof firecracker === "string") return fail(firecracker, install);
    if (shmemHugePages === "force") {
      return fail(
        "tmpfs is forced to use huge pages, which would spoil snapshots",
        "echo never > /sys/kernel/mm/transparent_hugepage/shmem_enabled",
      );
    }
    if (!isAtLeast(firecracker.version, ADVISED_FIRECRACKER)) {
      const detail = `${firecracker.version} is untested, and before 1.14.2 guests of over 3 GiB are refused`;
      return warn(detail, `Install ${ADVISED_FIRECRACKER} or later.`);
    }
    return ok(`${firecracker.version} at ${firecracker.firecrackerPath}`);
  },

  ublk({ ublk, maxUblkDevices = Infinity, kernel }: HostFacts): Verdict {
    if (maxUblkDevices < ADVISED_UBLK_DEVICES && !isAtLeast(kernel, UNLIMITED_UBLK_KERNEL)) {
      return warn(`ublks_max allows only ${maxUblkDevices} devices`, TUNE_REMEDY);
    }
    if (ublk === "loaded") return ok("/dev/ublk-control");
    if (ublk === "loadable") return warn("the driver is not loaded", "modprobe ublk_drv");
    return warn(
      "this kernel has no driver, so disks go through FUSE",
      "On Ubuntu: apt install linux-modules-extra-$(uname -r). Elsewhere, use a kernel with CONFIG_BLK_DEV_UBLK.",
    );
  },

  fuse({ hasFuse }: HostFacts): Verdict {
    return hasFuse ? ok("/dev/fuse") : fail("there is no /dev/fuse", "modprobe fuse. A container must be privileged.");
  },

  tun({ hasTun }: HostFacts): Verdict {
    if (hasTun) return ok("/dev/net/tun");
    return fail("there is no /dev/net/tun", "modprobe tun. A container must be privileged.");
  },

  cgroups({ cgroups: { version, controllers } }: HostFacts): Verdict {
    const missing = CONTROLLERS.filter((name) => !controllers.includes(name));
    if (missing.length > 0) {
      return fail(
        `controllers are missing: ${missing.join(", ")}`,
        "Mount cgroup2 on /sys/fs/cgroup, and take any cgroup_disable= off the kernel's command line.",
      );
    }
    if (version === 2) return ok("v2");
    return warn("v1, on which VMs start slowly", "Boot with systemd.unified_cgroup_hierarchy=1.");
  },

  keyring({ hasDebianKey }: HostFacts): Verdict {
    if (hasDebianKey !== false) return ok(hasDebianKey ? "has the key of Debian's archive" : "not installed yet");
    return warn(
      "debian-archive-keyring is too old to check the packages that guests are made from",
      "Install that package from Debian 12, Ubuntu 24.04 or later.",
    );
  },

  swap({ swapDevices }: HostFacts): Verdict {
    if (swapDevices.length === 0) return ok("off");
    return warn(
      `on ${swapDevices.join(", ")}, where guests' memory can end up`,
      "swapoff --all, and take swap out of /etc/fstab.",
    );
  },

  disk({ disk: { path, freeBytes, isInMemory, allowsPrograms } }: HostFacts): Verdict {
    const elsewhere = "point BROOD_DATA_DIR at another filesystem.";
    const free = `${(freeBytes / GIB).toFixed(1)} GiB free for ${path}`;
    if (freeBytes < NEEDED_DISK_GIB * GIB) return fail(`only ${free}`, `Free some space, or ${elsewhere}`);
    if (!allowsPrograms) {
      return warn(`${path} is noexec, and Firecracker is run from it`, `Remount it, or ${elsewhere}`);
    }
    if (isInMemory) return warn(`${path} is in RAM, and will not outlast a reboot`, `Mount a disk, or ${elsewhere}`);
    if (freeBytes < ADVISED_DISK_GIB * GIB) return warn(`only ${free}`, `Free some space, or ${elsewhere}`);
    return ok(free);
  },

  ...TUNING_CHECKS,
};
