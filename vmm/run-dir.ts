import { namesIn } from "./sys/files.ts";
import { mountPoints, unmountBelow } from "./sys/mounts.ts";
import { run } from "./sys/run.ts";

/**
 * A tmpfs for all that lives no longer than the VMs: sockets, jails, consoles and the records that adoption reads.
 * It outlasts a crash of the server but not of the host, and a full disk does not touch it.
 */
export async function mountRunDir(instanceId: string): Promise<string> {
  const dir = `/run/brood/${instanceId}`;
  await Deno.mkdir(dir, { recursive: true, mode: 0o711 });
  if (!(await mountPoints()).includes(dir)) {
    await run(["mount", "-t", "tmpfs", "-o", "mode=711,size=100%,nosuid", "brood", dir]);
  }
  // So that what is mounted in a jail's directory appears inside the jail.
  await run(["mount", "--make-shared", dir]);
  return dir;
}

/** Whether an earlier server may have left VMs running. */
export async function hasJails(dir: string): Promise<boolean> {
  return (await namesIn(`${dir}/cells`)).length > 0;
}

export async function removeRunDir(dir: string): Promise<void> {
  await unmountBelow(dir);
  await Deno.remove(dir);
}
