/** The tree of commands. */
import { Command } from "commander";
import packageJson from "../package.json" with { type: "json" };
import { addAccessCommands } from "./commands/access.ts";
import { addAdminCommands } from "./commands/admin.ts";
import { addAuthCommands } from "./commands/auth.ts";
import { addBenchCommand } from "./commands/bench.ts";
import { addBuildCommands } from "./commands/build.ts";
import { addCompletionCommands } from "./commands/completion.ts";
import { addCopyCommand } from "./commands/copy.ts";
import { addHostCommands } from "./commands/host.ts";
import { addLifecycleCommands } from "./commands/lifecycle.ts";
import { addListCommands } from "./commands/list.ts";
import { addRunCommands } from "./commands/run.ts";
import { addSecretCommands } from "./commands/secrets.ts";
import { addSnapshotCommands } from "./commands/snapshots.ts";
import { addTemplateCommands } from "./commands/templates.ts";
import { addVolumeCommands } from "./commands/volumes.ts";
import { examples } from "./output.ts";

const GROUPS: Record<string, ((program: Command) => void)[]> = {
  "Sandboxes:": [
    addRunCommands,
    addCopyCommand,
    addAccessCommands,
    addListCommands,
    addLifecycleCommands,
    addSnapshotCommands,
  ],
  "Templates:": [addBuildCommands, addTemplateCommands],
  "Volumes:": [addVolumeCommands],
  "Network:": [addSecretCommands],
  "Server:": [addHostCommands, addAdminCommands, addBenchCommand],
  "This machine:": [addAuthCommands, addCompletionCommands],
};

export function createProgram(): Command {
  const program = new Command("brood")
    .description("Sandboxes for AI agents: microVMs that pause, resume and fork. Any unique prefix stands for an id.")
    .version(packageJson.version)
    .enablePositionalOptions()
    .showHelpAfterError("Add --help for usage and examples.")
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, "brood:")) })
    .helpCommand(false)
    .addHelpText("after", examples("brood serve", "brood start --rm", "brood fork -n 16 $(brood start -d)"));
  for (const [heading, adders] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const add of adders) add(program);
  }
  addDataDirOption(program);
  return program;
}

/** Commander looks for an option only where it is declared, and people type this one anywhere. */
function addDataDirOption(command: Command): void {
  if (!command.options.some(({ long }) => long === "--data-dir")) {
    command.option("--data-dir <path>", "use the server on this machine that has this data directory");
  }
  command.commands.forEach(addDataDirOption);
}
