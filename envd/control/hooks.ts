import { asRefusal } from "../errors.ts";
import type { Identity } from "../identity.ts";
import type { CommandLimits } from "../process/limits.ts";
import { isExecutable, programFor } from "../process/program.ts";
import { spawn, waitFor } from "../process/spawn.ts";
import { exists } from "../sys/kernel-file.ts";
import { SIGKILL } from "../sys/libc.ts";
import { finishesWithin } from "../sys/timer.ts";

const DIRECTORY = "/etc/brood/after-restore.d";
/** For all hooks together. */
const TIME_LIMIT_MS = 10_000;

/** Runs the user's hooks as root, in name order. One that fails or hangs does not fail the restore. */
export async function runAfterRestoreHooks(identity: Identity, limits: CommandLimits): Promise<void> {
  if (!exists(`${DIRECTORY}/`)) return;
  const deadline = performance.now() + TIME_LIMIT_MS;
  const paths = Array.from(Deno.readDirSync(DIRECTORY), ({ name }) => `${DIRECTORY}/${name}`).filter(isExecutable);
  for (const cmd of paths.sort()) {
    try {
      const program = programFor({ cmd, args: [], envs: {}, cwd: "/" }, identity.caller("root"), identity.env);
      const hook = limits.start(() => spawn(program, ["/dev/null", "/dev/null", "/dev/null"]));
      if (await finishesWithin(deadline - performance.now(), waitFor(hook.pid))) continue;
      hook.signal(SIGKILL);
      return console.error(`envd: ${cmd} was killed at the hooks' time limit`);
    } catch (error) {
      console.error(`envd: ${asRefusal(error).message}`);
    }
  }
}
