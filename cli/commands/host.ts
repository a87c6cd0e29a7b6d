/** The commands that act on this host itself: serve and doctor. Each loads its code only when it runs. */
import { type Command, Option } from "commander";
import { existsSync } from "node:fs";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { examples, jsonOption, note, printResult } from "../output.ts";
import { flagFor, readSettings, settingNames } from "../read-settings.ts";
import { type Setting, SETTINGS, type Settings } from "../settings.ts";

const DOCTOR_SETTINGS = ["BROOD_ENV_FILE", SETTINGS.dataDir.name, SETTINGS.cacheDir.name, SETTINGS.firecracker.name];

export function addHostCommands(program: Command): void {
  withSettingFlags(program.command("serve"), [...settingNames().keys()])
    .summary("run the server")
    .description("Run the server. Each flag is also a variable: --data-dir is BROOD_DATA_DIR.")
    .addHelpText("after", examples("sudo brood serve", "sudo brood serve --listen :8080 --ready-pool base=4"))
    .action(async (_options: unknown, command: Command) => {
      const settings = await settingsOf(command);
      if (existsSync(packageFile(".installed-by-npm")) && Deno.uid() === 0) await setUpHost(settings);
      const { serve } = await import("../serve.ts");
      await serve(settings);
    });

  withSettingFlags(program.command("doctor"), DOCTOR_SETTINGS)
    .description("check that this host can run sandboxes well")
    .addOption(jsonOption())
    .addHelpText("after", examples("brood doctor --data-dir /mnt/nvme/brood"))
    .action(async (_options: unknown, command: Command) => {
      const { dataDir, cacheDir, firecracker } = await settingsOf(command);
      const { formatFindings, runChecks } = await import("../../vmm/index.ts");
      const findings = await runChecks({ dataDir, cacheDir, firecrackerPath: firecracker });
      printResult(command, findings, formatFindings(findings));
      if (findings.some(({ status }) => status === "fail")) Deno.exitCode = 1;
    });
}

function withSettingFlags(command: Command, names: string[]): Command {
  for (const name of names) {
    const value = Object.values<Setting>(SETTINGS).find((setting) => setting.name === name)?.default;
    const help = settingNames().get(name)!.replaceAll("`", "");
    command.option(`${flagFor(name)} <value>`, value ? `${help} (default: ${value})` : help);
  }
  return command;
}

function settingsOf(command: Command): Promise<Settings> {
  const options = command.optsWithGlobals();
  const flags = [...settingNames().keys()].map((name) => [name, options[new Option(flagFor(name)).attributeName()]]);
  return readSettings({ flags: Object.fromEntries(flags), env: Deno.env.toObject(), warn: note });
}

/** For the npm package, whose launcher leaves a marker. Elsewhere `npm start`, deploy or the image has done this. */
async function setUpHost(settings: Settings): Promise<void> {
  const { SERVING_PACKAGES, ensureSystemPackages, fillCacheForServing } = await import("../../vmm/index.ts");
  await ensureSystemPackages(SERVING_PACKAGES, note);
  await fillCacheForServing(settings, note);
}
