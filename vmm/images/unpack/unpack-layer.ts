import { addAbortListener } from "node:events";
import { VmmError } from "../../sys/errors.ts";
import { entryCommand } from "../../sys/package-files.ts";
import { run } from "../../sys/run.ts";
import type { UnpackJob, UnpackResult } from "./main.ts";

// dprint-ignore
const CONFINEMENT = [
  "--pdeathsig", "KILL", "--no-new-privs",
  "unshare", "--net", "--ipc", "--pid", "--fork", "--kill-child",
];
/** The server's other variables may hold secrets. */
const PASSED_VARIABLE = /^(PATH|HOME|DENO_DIR)$/;

/** Applies a tar layer to a disk made by `formatDisk`. After a failure the disk is fit only to be thrown away. */
export async function unpackLayer(job: UnpackJob, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  const child = new Deno.Command("setpriv", {
    args: [...CONFINEMENT, ...entryCommand("unpack-layer"), JSON.stringify(job)],
    clearEnv: true,
    env: Object.fromEntries(Object.entries(Deno.env.toObject()).filter(([name]) => PASSED_VARIABLE.test(name))),
    stdin: "null",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  // unshare ignores the SIGTERM that a command's own `signal` would send.
  using _onAbort = signal && addAbortListener(signal, () => child.kill("SIGKILL"));
  const { success, code, stdout, stderr } = await child.output();
  signal?.throwIfAborted();
  const decoder = new TextDecoder();
  if (!success) throw new Error(`The unpacker failed with status ${code}: ${decoder.decode(stderr).slice(0, 2000)}`);
  const { fault }: UnpackResult = JSON.parse(decoder.decode(stdout));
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
