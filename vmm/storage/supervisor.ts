import { shellQuote } from "../sys/run.ts";
import type { RunFiles } from "./layout.ts";

/** The supervisor's /dev/fuse, which each daemon inherits. */
export const FUSE_FD = 3;
/** The daemon's exit statuses: with the first the supervisor ends too, with the second it starts another at once. */
export const EXIT = { stop: 0, restart: 75 };

// A FUSE connection dies with its last descriptor, and takes along every guest whose memory is on it. So a shell, which
// costs next to nothing and has no reason to crash, holds that descriptor and starts one daemon after another.
// Descriptor 4 locks out a second supervisor. Descriptor 5 makes a successor wait for the daemon that started it.
const SUPERVISOR_SCRIPT = `
dir=$1
exec 5>&-
if [ "$2" = new ]; then
  exec 4>>"$dir/keeper.lock"
  flock --nonblock 4 || exit 0
  rm -f "$dir/mounted"
  { command exec ${FUSE_FD}<>/dev/fuse; } 2>"$dir/errors" || exec mv "$dir/errors" "$dir/failure"
fi
while :; do
  (flock 5 && exec sh "$dir/launch") 5>>"$dir/daemon.lock" 2>"$dir/errors"
  status=$?
  case $status in
    ${EXIT.stop}) exit ;;
    ${EXIT.restart} | 137) ;;
    *) echo "(exit status $status)" >>"$dir/errors"
       mv "$dir/errors" "$dir/failure"
       [ -e "$dir/mounted" ] && sleep 0.2 || exit ;;
  esac
  [ -e "$dir/mounted" ] || exit
done`;

/**
 * Starts a supervisor in a session of its own. A `new` one does nothing if there is a supervisor or a daemon already.
 * A `successor` is started by a daemon that has lost its supervisor, and inherits that daemon's descriptors.
 */
export function startSupervisor(files: RunFiles, kind: "new" | "successor"): void {
  new Deno.Command("setsid", {
    args: ["--fork", "sh", "-c", SUPERVISOR_SCRIPT, "brood-storage-supervisor", files.privateDir, kind],
    cwd: "/",
    stdin: "null",
    stdout: "null",
    stderr: "null",
  }).outputSync();
}

/** The content of the file that the supervisor runs. It reads it anew each time, which is how an upgrade takes effect. */
export function launchScriptOf(command: readonly string[]): string {
  return `exec ${command.map(shellQuote).join(" ")}\n`;
}
