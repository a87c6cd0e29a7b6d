import type { Extent } from "../layers/layer-sink.ts";

export interface Shape {
  vcpus: number;
  memoryMiB: number;
}

/** Recorded in each snapshot, which only a like hypervisor can restore. */
export interface HypervisorIdentity {
  name: "firecracker" | "qemu";
  version: string;
  accelerator: "kvm" | "tcg";
}

/** The confinement of one hypervisor process. Its owner ends the process and deletes `dir`. */
export interface Jail {
  /** Lower-case letters and digits. */
  readonly id: string;
  /** Empty, owned by `uid`, on a tmpfs with shared propagation that allows devices and programs. */
  readonly dir: string;
  /** The user and group that the process must drop to. */
  readonly uid: number;
  /** Starts the process as root, detached, in the jail's cgroup and network namespace. Its output is the console. */
  launch(command: readonly string[]): void;
  /** Of the launched process, which must not fork into the background. */
  readonly pid: number;
  /** Aborts when the process ends, with an error that quotes its last output. */
  readonly exited: AbortSignal;
}

/** Paths from the storage daemon: regular files or block devices. The guest sees them as vda and vdb. */
export interface Drives {
  root: string;
  tools: string;
  /** From vdc on. */
  attached?: readonly DrivePath[];
}

export interface DrivePath {
  path: string;
  readOnly: boolean;
}

export interface BootSource {
  /** An uncompressed ELF kernel with a PVH entry point. */
  kernelPath: string;
  initramfsPath: string;
  /** The driver adds what its own machine needs. */
  kernelArguments: readonly string[];
}

export interface RestoreSource {
  deviceState: Uint8Array;
  /** A regular file, to be mapped privately. */
  memoryPath: string;
}

/** Per VM. Zero means no limit. */
export interface RateLimits {
  diskBytesPerSecond: number;
  diskOperationsPerSecond: number;
  networkBytesPerSecond: number;
}

/** Where guest memory lies in a process. User addresses have 47 bits, so they fit a number. */
export interface GuestMemory {
  pid: number;
  address: number;
  sizeBytes: number;
}

/** A sparse file of the changed pages can be copied while the guest runs. Its own memory only while it is frozen. */
export type DirtyPages = MemoryDiff | GuestMemory;

export interface MemoryDiff {
  diffPath: string;
  /** Pages that have become zeros, unless the file has them. */
  freed: Extent[];
}

export interface PendingCapture {
  deviceState: Uint8Array;
  pages: DirtyPages;
  /** For `acknowledge`. */
  number: number;
}

/** One hypervisor process. It is given a guest once, by `boot` or `restore`, which leave that guest running. */
export interface Vm {
  boot(drives: Drives, source: BootSource): Promise<void>;
  restore(drives: Drives, source: RestoreSource): Promise<void>;
  /** Stops the vCPUs. With `flush`, as by default, all that the guest wrote has reached its disk. Idempotent. */
  freeze(options?: { flush: boolean }): Promise<void>;
  thaw(): Promise<void>;
  /** Needs a frozen guest, and leaves it frozen. */
  capture(): Promise<PendingCapture>;
  /** Says that a capture's pages are kept. Until then the next capture, by any server, includes them again. */
  acknowledge(captureNumber: number): Promise<void>;
  /** Frees what the host has cached of this VM's disks alone. The layers under them stay cached. */
  dropDiskCache?(): Promise<void>;
  /** Drops our connection and whatever else we hold. The process is the jail's to end. */
  close(): void | Promise<void>;
  /** Called when a guest that the hypervisor itself had stopped runs again. */
  afterStall?(): void;
}

/** A Firecracker with the jailer that belongs to it. */
export interface Release {
  version: string;
  firecrackerPath: string;
  jailerPath: string;
}

export interface FirecrackerSettings {
  /** Of the release that boots guests. */
  version: string;
  releases: Map<string, Release>;
  launcherPath: string;
  rateLimits: RateLimits;
}

export interface QemuSettings {
  identity: HypervisorIdentity;
  kernelArguments: readonly string[];
  rateLimits: RateLimits;
}

/** What a driver found out about the host, as plain data, from which another thread can make the same driver. */
export type DriverSettings = FirecrackerSettings | QemuSettings;

export interface Hypervisor {
  readonly identity: HypervisorIdentity;
  readonly settings: DriverSettings;
  /** What a captured memory layer goes on top of. Under a booted guest's first capture there is nothing. */
  readonly memoryDiffBase: "restore" | "previous-capture";
  /** Host memory that the process needs beside its guest's. */
  readonly overheadMiB: number;
  /** Says why a snapshot from that hypervisor cannot be restored here, if it cannot. */
  whyCannotRestore(origin: HypervisorIdentity): string | undefined;
  /** Says why that version cannot safely run a guest of this size, if it cannot. */
  whyCannotRun?(shape: Shape, version: string): string | undefined;
  /**
   * Starts a process with no guest yet, so that it can be done ahead of need.
   * `version` is that of the snapshot to be restored, else `identity.version`. The guest must get `driveCount` attached drives.
   */
  spawn(jail: Jail, shape: Shape, version: string, purpose: "boot" | "restore", driveCount?: number): Promise<Vm>;
  /** Reconnects to a VM that an earlier server started. */
  adopt(jail: Jail, shape: Shape, version: string): Promise<Vm>;
}
