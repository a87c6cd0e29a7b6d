/** What set-up assembles and every VM needs. Each file is immutable, named after its content and world-readable. */
export interface GuestAssets {
  kernelPath: string;
  kernelVersion: string;
  initramfsPath: string;
  /** Deno, busybox, init and envd. */
  tools: DiskAsset;
  /** The one template that a server cannot start without. */
  baseDisk: DiskAsset;
}

/** An ext4 filesystem as sealed layer files, lowest first. A file's name is its `LayerId`. */
export interface DiskAsset {
  layerPaths: string[];
  sizeBytes: number;
}
