// Applies one layer of an image to an ext4 disk, in a process that can reach nothing else: all that it parses came
// from a stranger. See `unpackLayer`, which starts it.

import { limited, verified } from "../../sys/bytes.ts";
import { messageOf, VmmError } from "../../sys/errors.ts";
import { checked, cString, libcFunctions } from "../../sys/libc.ts";
import { setOomScore } from "../../sys/oom-score.ts";
import { applyLayer } from "./apply-layer.ts";
import { BlockCache } from "./block-cache.ts";
import { decompressed, loadLibzstd } from "./decompress.ts";
import { Inodes } from "./inodes.ts";
import { loadLibext2fs } from "./libext2fs.ts";

export interface UnpackJob {
  diskPath: string;
  blobPath: string;
  /** The digest of the uncompressed layer. */
  diffId: string;
  maxUncompressedBytes: number;
  /** Becomes the process's root. */
  emptyDir: string;
}

/** Printed on standard output. */
export interface UnpackResult {
  /** What is wrong with the layer, if anything. */
  fault?: string;
}

const NOBODY = 65534;
const PR_SET_PDEATHSIG = 1;
const SIGKILL = 9n;
const libc = libcFunctions({
  chroot: { parameters: ["buffer"], result: "i32" },
  setgroups: { parameters: ["usize", "pointer"], result: "i32" },
  setgid: { parameters: ["u32"], result: "i32" },
  prctl: { parameters: ["i32", "u64"], result: "i32" },
  setuid: { parameters: ["u32"], result: "i32" },
});

/** Done here and not by the parent, because only root is sure to be able to read our modules and open the disk. */
function giveUpPrivileges(emptyDir: string): void {
  setOomScore("ordinary");
  checked("change the root", libc().chroot(cString(emptyDir)));
  Deno.chdir("/");
  checked("drop groups", libc().setgroups(0n, null));
  checked("change the group", libc().setgid(NOBODY));
  checked("change the user", libc().setuid(NOBODY));
  // Changing the user has cleared this.
  checked("tie our life to our parent's", libc().prctl(PR_SET_PDEATHSIG, SIGKILL));
}

async function unpack(job: UnpackJob): Promise<UnpackResult> {
  using disk = Deno.openSync(job.diskPath, { read: true, write: true });
  using blob = Deno.openSync(job.blobPath);
  const [libext2fs, libzstd] = [loadLibext2fs(), loadLibzstd()];
  giveUpPrivileges(job.emptyDir);
  try {
    const inodes = new Inodes(libext2fs, new BlockCache(disk));
    const what = "The uncompressed layer";
    const tar = verified(limited(decompressed(blob, libzstd), job.maxUncompressedBytes, what), job.diffId, what);
    await applyLayer(tar, inodes);
    inodes.close();
  } catch (error) {
    if (error instanceof VmmError) return { fault: messageOf(error) };
    throw error;
  }
  disk.syncDataSync();
  return {};
}

if (import.meta.main) {
  console.log(JSON.stringify(await unpack(JSON.parse(Deno.args[0]))));
  Deno.exit(0);
}
