import { run, shellQuote } from "../../vmm/sys/run.ts";
import type { InstallRequest } from "./install.ts";
import { RELEASE_DENO } from "./release.ts";

export interface Target {
  /** As ssh takes it. Absent means this machine. */
  destination?: string;
  /** A private local directory. */
  workDir: string;
}

/** Its input is the request as one line, which keeps secrets off command lines, and then the archive. */
const UNPACK = `set -e
[ "$(uname -sm)" = "Linux x86_64" ] || { echo "Brood needs x86-64 Linux, and this is $(uname -sm)." >&2; exit 1; }
dir=$(mktemp -d /var/tmp/brood-deploy.XXXXXX)
IFS= read -r request
printf %s "$request" > "$dir/request.json"
mkdir "$dir/release"
cat > "$dir/archive" && tar -xf "$dir/archive" --no-same-owner -C "$dir/release" || { rm -rf "$dir"; exit 1; }
echo; echo "$dir"`;

const INSTALL = `trap 'rm -rf "$0"' EXIT
[ "$(id -u)" = 0 ] || { echo "Installing needs root: asking sudo." >&2; sudo="sudo --set-home"; }
$sudo "$0/release/${RELEASE_DENO}" run --allow-all --config "$0/release/deno.json" \\
  "$0/release/infra/deploy/install.ts" "$0/request.json"`;

/** Unpacks a release on the target and runs that release's own installer, on our terminal. */
export async function installOn(target: Target, archivePath: string, request: InstallRequest): Promise<void> {
  const input = await new Blob([`${JSON.stringify(request)}\n`, await Deno.readFile(archivePath)]).bytes();
  // A login script may have printed something first.
  const dir = (await run(shellCommand(target, [UNPACK]), { input })).trim().split("\n").at(-1)!;
  const [program, ...args] = shellCommand(target, [INSTALL, dir], Deno.stdin.isTerminal());
  const { success } = await new Deno.Command(program, { args }).spawn().status;
  if (!success) throw new Error("The deploy failed.");
}

/** The local command that runs `sh -c ...words` on the target. */
export function shellCommand({ destination, workDir }: Target, words: string[], withTerminal = false): string[] {
  const command = ["sh", "-c", ...words];
  if (destination === undefined) return command;
  // One connection serves both steps, so a password is asked for once.
  const sharing = ["-o", "ControlMaster=auto", "-o", `ControlPath=${workDir}/ssh`, "-o", "ControlPersist=10"];
  return ["ssh", ...sharing, withTerminal ? "-t" : "-T", "--", destination, command.map(shellQuote).join(" ")];
}
