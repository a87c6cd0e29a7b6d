/** The tree of commands. */
import { Command } from "commander";
import packageJson from "../package.json" with { type: "json" };
import { addAccessCommands } from "./commands/access.ts";
import { addAdminCommands } from "./commands/admin.ts";
import { addAuthCommands } from "./commands/auth.ts";
import { addBenchCommand } from "./commands/bench.ts";
import { addBuildCommands } from "./commands/build.ts";
import { addCompletionCommands } from "./commands/completion.ts";
import { addConsoleCommand } from "./commands/console.ts";
import { addCopyCommand } from "./commands/copy.ts";
import { addEventCommands } from "./commands/events.ts";
import { addHostCommands } from "./commands/host.ts";
import { addLifecycleCommands } from "./commands/lifecycle.ts";
import { addListCommands } from "./commands/list.ts";
import { addMcpCommand } from "./commands/mcp.ts";
import { addRunCommands } from "./commands/run.ts";
import { addSecretCommands } from "./commands/secrets.ts";
import { addSnapshotCommands } from "./commands/snapshots.ts";
import { addTeamCommands } from "./commands/teams.ts";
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
  "Watching and driving:": [addConsoleCommand, addEventCommands, addMcpCommand],
  "Server:": [addHostCommands, addAdminCommands, addTeamCommands, addBenchCommand],
  "This machine:": [addAuthCommands, addCompletionCommands],
};

const WITHOUT_TEAM = ["serve", "doctor", "bench", "auth", "env", "completion", "console"];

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
  addSharedOptions(program);
  return program;
}

/** Commander looks for an option only where it is declared, and people type these anywhere. */
function addSharedOptions(command: Command): void {
  const lacks = (name: string): boolean => !command.options.some(({ long }) => long === name);
  if (lacks("--data-dir")) {
    command.option("--data-dir <path>", "use the server on this machine that has this data directory");
  }
  if (lacks("--team") && !WITHOUT_TEAM.includes(command.name())) {
    command.option("--team <team>", "act for this team, with an admin key");
  }
  command.commands.forEach(addSharedOptions);
}
