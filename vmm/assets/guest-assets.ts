/** What set-up assembles and every VM needs. Each file is immutable, named after its content and world-readable. */
export interface GuestAssets {
  kernelPath: string;
  kernelVersion: string;
  initramfsPath: string;
  /** Deno, busybox, init and envd. */
  tools: DiskAsset;
  /** The templates that every server has, `base` first. */
  templates: BuiltInTemplate[];
}

/** An ext4 filesystem as sealed layer files, lowest first. A file's name is its `LayerId`. */
export interface DiskAsset {
  layerPaths: string[];
  sizeBytes: number;
}

export interface BuiltInTemplate {
  name: string;
  disk: DiskAsset;
  vcpus: number;
  memoryMiB: number;
  /** Run as root and left running in the snapshot, which is taken once `readyCommand` succeeds. */
  startCommand?: string;
  readyCommand?: string;
}
