import { GUEST_LINK } from "../../../envd/wire.ts";
import { TAP_NAME } from "../../network/network.ts";
import type { DrivePath, RateLimits, Shape } from "../hypervisor.ts";
import { isAtLeast } from "../version.ts";
import type { ApiRequest } from "./api.ts";

/** Paths inside the jail. Snapshots record those of the drives, so a change would strand every paused sandbox. */
export const JAILED = {
  program: "/firecracker",
  apiSocket: "/api.sock",
  root: "/root.disk",
  tools: "/tools.disk",
  kernel: "/kernel",
  initramfs: "/initramfs",
  memory: "/memory",
  deviceState: "/state",
  diff: "/diff",
} as const;

export function jailedDrive(index: number): string {
  return `/drive${index}.disk`;
}

/** Firecracker refuses a field that it does not know, and old snapshots are restored by old releases. */
const SINCE = { freePageReporting: "1.14", serialRateLimit: "1.16" };

/** Enough for a boot and a panic. What a guest prints beyond it is dropped. */
const CONSOLE_BUCKET = { size: 256 * 1024, refill_time: 8000 };

// dprint-ignore
const KERNEL_ARGUMENTS = [
  // A reset through the keyboard controller is the one way in which a guest can end the process cleanly.
  "reboot=k",
  // Looking for devices that the machine lacks takes time.
  "pci=off", "i8042.nokbd", "i8042.noaux", "8250.nr_uarts=1",
  // No device needs bounce buffers, which would take 64 MiB of a large guest.
  "swiotlb=noforce",
  // Else each cold page of a restored guest costs it a fault, a task switch and an interrupt.
  "no-kvmapf",
];

/** What a process needs before it is given a guest. Snapshots do not hold these settings. */
export function preparationRequests(version: string): ApiRequest[] {
  return isAtLeast(version, SINCE.serialRateLimit) ? [["PUT", "/serial", { rate_limiter: CONSOLE_BUCKET }]] : [];
}

/** The guest sees the drives in this order. */
export function bootRequests(
  version: string,
  shape: Shape,
  limits: RateLimits,
  kernelArguments: readonly string[],
  attached: readonly DrivePath[] = [],
): ApiRequest[] {
  const reporting = isAtLeast(version, SINCE.freePageReporting) && { free_page_reporting: true };
  return [
    ["PUT", "/machine-config", { vcpu_count: shape.vcpus, mem_size_mib: shape.memoryMiB, track_dirty_pages: true }],
    ["PUT", "/boot-source", {
      kernel_image_path: JAILED.kernel,
      initrd_path: JAILED.initramfs,
      boot_args: [...kernelArguments, ...KERNEL_ARGUMENTS].join(" "),
    }],
    // The host caches this drive's writes. Passing the guest's flushes on is how it learns of one that failed.
    ["PUT", "/drives/root", {
      ...diskLimits("root", limits),
      path_on_host: JAILED.root,
      is_root_device: false,
      cache_type: "Writeback",
    }],
    ["PUT", "/drives/tools", {
      drive_id: "tools",
      path_on_host: JAILED.tools,
      is_root_device: false,
      is_read_only: true,
    }],
    ...attached.map(({ readOnly }, index): ApiRequest => ["PUT", `/drives/drive${index}`, {
      ...diskLimits(`drive${index}`, limits),
      path_on_host: jailedDrive(index),
      is_root_device: false,
      ...readOnly ? { is_read_only: true } : { cache_type: "Writeback" },
    }]),
    ["PUT", "/network-interfaces/eth0", {
      ...networkLimits(limits),
      host_dev_name: TAP_NAME,
      guest_mac: GUEST_LINK.mac,
    }],
    ["PUT", "/balloon", { amount_mib: 0, deflate_on_oom: true, ...reporting }],
    ["PUT", "/actions", { action_type: "InstanceStart" }],
  ];
}

export function restoreRequests(limits: RateLimits, driveCount = 0): ApiRequest[] {
  const disks = ["root", ...Array.from({ length: driveCount }, (_, index) => `drive${index}`)];
  return [
    ["PUT", "/snapshot/load", {
      snapshot_path: JAILED.deviceState,
      mem_backend: { backend_type: "File", backend_path: JAILED.memory },
      track_dirty_pages: true,
      resume_vm: true,
    }],
    // A snapshot carries the limits of the server that took it. These replace them, or lift them.
    ...disks.map((id): ApiRequest => ["PATCH", `/drives/${id}`, diskLimits(id, limits)]),
    ["PATCH", "/network-interfaces/eth0", networkLimits(limits)],
  ];
}

export const DESCRIBE: ApiRequest = ["GET", "/"];
export const PAUSE: ApiRequest = ["PATCH", "/vm", { state: "Paused" }];
export const RESUME: ApiRequest = ["PATCH", "/vm", { state: "Resumed" }];
export const CREATE_DIFF: ApiRequest = ["PUT", "/snapshot/create", {
  snapshot_type: "Diff",
  snapshot_path: JAILED.deviceState,
  mem_file_path: JAILED.diff,
}];

function diskLimits(id: string, { diskBytesPerSecond, diskOperationsPerSecond }: RateLimits): object {
  return {
    drive_id: id,
    rate_limiter: { bandwidth: bucket(diskBytesPerSecond), ops: bucket(diskOperationsPerSecond) },
  };
}

function networkLimits({ networkBytesPerSecond }: RateLimits): object {
  const limiter = { bandwidth: bucket(networkBytesPerSecond) };
  return { iface_id: "eth0", rx_rate_limiter: limiter, tx_rate_limiter: limiter };
}

/** A bucket of size zero limits nothing. */
function bucket(perSecond: number): object {
  return { size: Math.ceil(perSecond), refill_time: 1000 };
}
