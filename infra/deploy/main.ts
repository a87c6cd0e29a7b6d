/** `deno task deploy`: packs this checkout, takes it to the host, and runs its installer there. */
import { Command } from "commander";
import { pairs, positiveCount } from "../../cli/arguments.ts";
import { readEnvFile } from "../../cli/text-files.ts";
import { messageOf } from "../../vmm/sys/errors.ts";
import type { InstallRequest } from "./install.ts";
import { packRelease } from "./release.ts";
import { checkSettings } from "./settings-file.ts";
import { installOn } from "./target.ts";

interface Flags {
  dryRun?: boolean;
  set?: Record<string, string>;
  envFile?: string;
  healthTimeout: number;
  pack?: string;
  from?: string;
}

async function deploy(destination: string | undefined, flags: Flags): Promise<void> {
  if (flags.pack) return console.error(`Packed ${await packRelease(flags.pack)} into ${flags.pack}`);
  const request: InstallRequest = {
    dryRun: flags.dryRun ?? false,
    settings: checkSettings({ ...flags.envFile ? await readEnvFile(flags.envFile) : {}, ...flags.set }),
    healthTimeoutMs: flags.healthTimeout * 1000,
  };
  await using undo = new AsyncDisposableStack();
  const workDir = undo.adopt(await Deno.makeTempDir(), (dir) => Deno.remove(dir, { recursive: true }));
  const archivePath = flags.from ?? `${workDir}/release.tar.gz`;
  if (!flags.from) console.error(`Packed ${await packRelease(archivePath)}`);
  await installOn({ destination, workDir }, archivePath, request);
}

if (import.meta.main) {
  await new Command("deploy")
    .description("Install or upgrade Brood as a systemd service. Sandboxes keep running through an upgrade.")
    .argument("[user@host]", "where to, over SSH (default: this machine)")
    .option("--dry-run", "say what would be done, and change nothing")
    .option("--set <NAME=value>", "keep a setting on the host; an empty value removes it (repeatable)", pairs)
    .option("--env-file <file>", "keep all the settings in this file on the host")
    .option("--health-timeout <seconds>", "roll back if the server is not healthy by then", positiveCount, 300)
    .option("--pack <file>", "only write the release to this archive")
    .option("--from <file>", "deploy this archive, not the checkout")
    .action(deploy)
    .parseAsync()
    .catch((error) => {
      console.error(messageOf(error));
      Deno.exit(1);
    });
}
