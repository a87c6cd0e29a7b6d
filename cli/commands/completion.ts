/** Tab completion. Each shell's script only asks `brood __complete`, so it never goes out of date. */
import { Argument, type Command } from "commander";
import { examples, print } from "../output.ts";
import { listSandboxes, listTemplates, openSession, type Session } from "../session.ts";
import { listSnapshots } from "./snapshots.ts";

const SCRIPTS = {
  bash: `_brood() { mapfile -t COMPREPLY < <(brood __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null); }
complete -o default -F _brood brood`,
  zsh: `_brood() { compadd -- \${(f)"$(brood __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"} || _files; }
compdef _brood brood`,
  fish: `complete -c brood -a '(brood __complete -- (commandline -opc)[2..] "$(commandline -ct)" 2>/dev/null)'`,
};

/** By the name that a command gives its argument. */
const VALUES: Record<string, (session: Session) => Promise<string[]>> = {
  sandbox: async (session) => (await listSandboxes(session)).map(({ sandboxID }) => sandboxID),
  template: async (session) => (await listTemplates(session)).flatMap(({ names }) => names),
  snapshot: async (session) => (await listSnapshots(session)).map(({ snapshotID }) => snapshotID),
};

export function addCompletionCommands(program: Command): void {
  program.command("completion")
    .description("print a shell's tab completion script")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .addHelpText("after", examples("source <(brood completion bash)", "brood completion fish | source"))
    .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell]));

  program.command("__complete", { hidden: true })
    .argument("[words...]")
    .action(async (words: string[]) => {
      const partial = words.pop() ?? "";
      // The shell puts these on its command line, and some were chosen by other users.
      const isPlain = (word: string) => /^[\w.:/@-]+$/.test(word);
      for (const word of await candidates(program, words, partial)) {
        if (word.startsWith(partial) && isPlain(word)) print(word);
      }
    });
}

async function candidates(command: Command, words: string[], partial: string): Promise<string[]> {
  const help = command.createHelp();
  const options = [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
  let operandCount = 0;
  for (let index = 0; index < words.length; index++) {
    const word = words[index];
    const subcommand = command.commands.find((each) => [each.name(), ...each.aliases()].includes(word));
    if (subcommand) return await candidates(subcommand, words.slice(index + 1), partial);
    const option = options.find(({ short, long }) => word === short || word === long);
    if (option?.required && ++index === words.length) return option.argChoices ?? [];
    if (!word.startsWith("-")) operandCount++;
  }

  if (partial.startsWith("-")) return options.flatMap(({ long }) => long ?? []);
  if (command.commands.length > 0) return help.visibleCommands(command).map((each) => each.name());
  const argument = command.registeredArguments[operandCount]
    ?? command.registeredArguments.find(({ variadic }) => variadic);
  const lookUp = argument && VALUES[argument.name()];
  return lookUp ? await lookUp(await openSession(command)) : argument?.argChoices ?? [];
}
