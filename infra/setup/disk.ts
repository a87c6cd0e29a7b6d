import { run } from "../../vmm/sys/run.ts";

export const BLOCK_BYTES = 4096;

const EXT4_OPTIONS = {
  // Nothing is left for the guest to initialise: those writes would land in every sandbox's own layer.
  "writable": ["-J", "size=32", "-E", "lazy_itable_init=0,lazy_journal_init=0"],
  "read-only": ["-O", "^has_journal,^resize_inode"],
};

/** Writes a sparse image that holds a copy of `rootDir`. */
export async function makeExt4(
  imagePath: string,
  rootDir: string,
  sizeBytes: number,
  use: keyof typeof EXT4_OPTIONS,
): Promise<void> {
  const options = ["-q", "-t", "ext4", "-b", `${BLOCK_BYTES}`, "-I", "256", "-m", "0", ...EXT4_OPTIONS[use]];
  await run(["mke2fs", ...options, "-d", rootDir, imagePath, `${sizeBytes / 1024}k`]);
}
