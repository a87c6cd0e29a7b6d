import { VmmError } from "../../errors.ts";
import { entryCommand } from "../../package-files.ts";
import { run } from "../../sys/run.ts";
import type { UnpackJob, UnpackResult } from "./main.ts";

const CONFINEMENT = ["unshare", "--net", "--ipc", "--pid", "--fork", "--kill-child", "setpriv", "--no-new-privs"];
/** The server's other variables may hold secrets. */
const PASSED_VARIABLES = ["PATH", "HOME", "DENO_DIR"];

/** Applies a tar layer to a disk made by `formatDisk`. After a failure the disk is fit only to be thrown away. */
export async function unpackLayer(job: UnpackJob, signal?: AbortSignal): Promise<void> {
  const variables = PASSED_VARIABLES.filter((name) => Deno.env.has(name)).map((name) =>
    `${name}=${Deno.env.get(name)}`
  );
  const command = ["env", "-i", "NO_COLOR=1", ...variables, "setpriv", "--pdeathsig", "KILL", ...CONFINEMENT];
  let output: string;
  try {
    output = await run([...command, ...entryCommand("unpack-layer")], { input: JSON.stringify(job), signal });
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  }
  const { fault }: UnpackResult = JSON.parse(output);
  if (fault !== undefined) throw new VmmError("invalid", String(fault).slice(0, 1000));
}

/**
 * Writes an empty ext4 filesystem as a sparse file. Its features are spelled out, whatever the host's defaults: the
 * unpacker writes directories without checksums. Nothing is left for a guest to initialise, since those writes would
 * land in every sandbox's own layer.
 */
export async function formatDisk(path: string, sizeBytes: number): Promise<void> {
  const features = "none,has_journal,ext_attr,dir_index,filetype,extent,64bit,flex_bg,sparse_super,large_file,"
    + "huge_file,uninit_bg,dir_nlink,extra_isize";
  const journalMiB = sizeBytes < 2 ** 30 ? 4 : 32;
  const layout = ["-b", "4096", "-I", "256", "-i", "16384", "-m", "0", "-J", `size=${journalMiB}`];
  const initialised = "lazy_itable_init=0,lazy_journal_init=0";
  await run(["mke2fs", "-q", "-t", "ext4", "-O", features, ...layout, "-E", initialised, path, `${sizeBytes / 1024}k`]);
}
