/** Shared volumes as a guest mounts them. Its kernel has the NFS client, so the image needs no helper. */
import { GUEST_LINK } from "../../envd/wire.ts";
import { portsOfMount, type SharedMount } from "../network/volume-gate.ts";
import { VmmError } from "../sys/errors.ts";
import { busyboxScript, type RunInGuest } from "./drives.ts";

const SERVER = GUEST_LINK.gateway;

// Version 3 keeps no state on the server, so open files outlast a pause, a fork and the server itself. A request that
// a pause cut off is repeated after `timeo` tenths of a second. Others' changes show at each open, or within a second.
const OPTIONS = `vers=3,proto=tcp,addr=${SERVER},mountproto=tcp,mountvers=3,sec=sys,nolock,noacl,nosharecache,hard`
  + ",timeo=30,retrans=10,actimeo=1,lookupcache=positive";

// The paths in /proc/mounts have octal escapes.
const UNMOUNT_SCRIPT = `
while read -r source path _; do
  case $source in ${SERVER}:/*) umount -l "$(printf %b "$(echo "$path" | sed 's/\\\\/\\\\0/g')")" ;; esac
done </proc/mounts`;

const MOUNT_SCRIPT = `
while [ $# -gt 0 ]; do
  mkdir -p "$2" && mount -i -t nfs -o "$3" "$1" "$2" || exit
  shift 3
done
# By default the guest reads 128 KiB ahead, and so waits for the host at each step.
for nfs in /sys/fs/nfs/0:*; do echo 4096 >/sys/class/bdi/\${nfs##*/}/read_ahead_kb; done 2>/dev/null || true`;

/** `hasFormer` says that the guest may still have those of the sandbox that its snapshot was taken of. */
export async function mountShared(run: RunInGuest, mounts: readonly SharedMount[], hasFormer: boolean): Promise<void> {
  const args = mounts.flatMap(({ volumeId, path, readOnly }, index) => {
    const [port, mountPort] = portsOfMount(index);
    return [`${SERVER}:/${volumeId}`, path, `${readOnly ? "ro" : "rw"},${OPTIONS},port=${port},mountport=${mountPort}`];
  });
  const { exitCode, output } = await run(busyboxScript((hasFormer ? UNMOUNT_SCRIPT : "") + MOUNT_SCRIPT, args));
  if (exitCode !== 0) throw new VmmError("invalid", `The guest cannot mount its volumes: ${JSON.stringify(output)}`);
}
