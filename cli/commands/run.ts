/** Commands that run something in a sandbox: start, connect and exec. */
import type { Command } from "commander";
import { type Schemas, unwrap } from "../../openapi/client.ts";
import { listed, mebibytes, pairs, seconds, type SizeOptions, timeoutOption, withSizeOptions } from "../arguments.ts";
import { CliError } from "../errors.ts";
import { attachStreams, attachTerminal } from "../guest/attach.ts";
import { openGuest } from "../guest/guest.ts";
import { examples, jsonOption, note, printResult } from "../output.ts";
import { withProgress } from "../progress.ts";
import { openSession, resolveSandboxId, sandboxPath, type Session } from "../session.ts";
import { readEnvFile } from "../text-files.ts";

interface EnvOptions {
  env?: Record<string, string>;
  envFile?: string;
}

interface ProcessOptions extends EnvOptions {
  user?: string;
  workdir?: string;
  tty?: boolean;
}

interface StartOptions extends EnvOptions, SizeOptions {
  disk?: number;
  idleTimeout?: number;
  retention?: number;
  detach?: boolean;
  rm?: boolean;
  timeout: number;
  metadata?: Record<string, string>;
  autoPause?: boolean;
  internet: boolean;
  allowOut?: string[];
  denyOut?: string[];
  header?: Record<string, Record<string, string>>;
  volume?: Schemas["SandboxVolumeMount"][];
}

/** The shell that E2B's SDKs ask for, so that a command sees the same environment from here as from there. */
const LOGIN_SHELL = ["/bin/bash", "-l"];
const EXEC_EXAMPLES = [
  "brood exec k3x python3 -V",
  "brood exec -w repo k3x 'make 2>&1 | tail'",
  "git diff | brood exec k3x git apply",
];

export function addRunCommands(program: Command): void {
  withSizeOptions(withEnvOptions(program.command("start")))
    .description("create a sandbox and open a shell in it")
    .argument("[template]", "a template, a snapshot, or an image with its registry's host", "base")
    .option("-d, --detach", "print the sandbox's id instead of opening a shell")
    .option("--rm", "remove the sandbox when the shell ends")
    .addOption(timeoutOption("how long it lives unattended"))
    .option("--disk <size>", "a larger disk than its template's", mebibytes)
    .option("--idle-timeout <duration>", "let it sleep after this long without work", seconds)
    .option("--retention <duration>", "end it once it has been paused for this long", seconds)
    .option("--auto-pause", "pause it at the timeout instead of killing it")
    .option("-m, --metadata <key=value>", "label it (repeatable)", pairs)
    .option("-v, --volume <name:path[:ro]>", "mount a volume (repeatable)", volumeMounts)
    .option("--no-internet", "allow it no outbound connections")
    .option(
      "--allow-out <target>",
      "an address, range or domain that it may reach in spite of those denied (repeatable)",
      listed,
    )
    .option("--deny-out <range>", "an address or range that it may not reach (repeatable)", listed)
    .option("--header <site name: value>", "set a header on its HTTPS requests to a site (repeatable)", siteHeaders)
    .addOption(jsonOption())
    .addHelpText("after", examples("brood start --rm", "id=$(brood start -d my-template --timeout 8h -e CI=1)"))
    .action(start);

  withProcessOptions(program.command("connect"))
    .description("open a shell in a sandbox, resuming it if it is paused")
    .argument("<sandbox>")
    .addHelpText("after", examples("brood connect k3x", "brood connect -u root k3x"))
    .action(async (prefix: string, options: ProcessOptions, command: Command) => {
      const session = await openSession(command);
      await openShell(session, await resolveSandboxId(session, prefix), options);
    });

  withProcessOptions(program.command("exec"))
    .description("run a command in a sandbox, with this terminal's input, output and exit code")
    .argument("<sandbox>")
    .argument("<command...>", "a program and its arguments, or one string for the shell")
    .option("-t, --tty", "give the command a terminal")
    .passThroughOptions()
    .addHelpText("after", examples(...EXEC_EXAMPLES))
    .action(async (prefix: string, words: string[], options: ProcessOptions, command: Command) => {
      if (words[0] === "--") words.shift();
      if (words.length === 0 || words[0].startsWith("-")) {
        const remedy = "Options go before the id: brood exec -u root ID COMMAND";
        throw new CliError("A command must follow the sandbox's id", remedy);
      }
      if (options.tty && !Deno.stdin.isTerminal()) throw new CliError("--tty needs a terminal on standard input");
      const session = await openSession(command);
      const args = words.length === 1 ? ["-c", words[0]] : ["-c", "exec \"$@\"", "brood", ...words];
      await run(session, await resolveSandboxId(session, prefix), [...LOGIN_SHELL, ...args], options);
    });
}

async function start(templateID: string, options: StartOptions, command: Command): Promise<void> {
  if (options.detach && options.rm) throw new CliError("--rm needs a shell, so it cannot go with --detach");
  const session = await openSession(command);
  const { timeout, metadata, autoPause, internet, allowOut, denyOut } = options;
  const envVars = await variables(options);
  const sites = Object.entries(options.header ?? {}).map(([site, headers]) => [site, [{ transform: { headers } }]]);
  const rules = options.header && Object.fromEntries(sites);
  const network = { network: { allowOut, denyOut, rules }, allow_internet_access: internet ? undefined : false };
  const size = { cpuCount: options.cpus, memoryMB: options.memory, diskSizeMB: options.disk };
  const life = { timeout, autoPause, idleTimeout: options.idleTimeout, pausedRetentionSeconds: options.retention };
  const body = { templateID, metadata, envVars, volumeMounts: options.volume, ...size, ...life, ...network };
  const sandbox = await withProgress(`Starting ${templateID}`, unwrap(session.api.POST("/v2/sandboxes", { body })));
  const { sandboxID, warnings = [] } = sandbox;
  for (const warning of warnings) note(`Warning: ${warning}`);
  if (options.detach) return printResult(command, sandbox, sandboxID);

  try {
    await openShell(session, sandboxID, {});
  } finally {
    if (options.rm) await session.api.DELETE("/sandboxes/{sandboxID}", sandboxPath(sandboxID));
  }
  if (!options.rm) note(`Sandbox ${sandboxID} runs on. \`brood connect\` returns to it, and \`brood rm\` ends it.`);
}

/** Without a terminal, the shell reads a script from standard input. */
function openShell(session: Session, sandboxId: string, options: ProcessOptions): Promise<void> {
  const tty = Deno.stdin.isTerminal();
  return run(session, sandboxId, tty ? [...LOGIN_SHELL, "-i"] : LOGIN_SHELL, { ...options, tty });
}

async function run(session: Session, sandboxId: string, argv: string[], options: ProcessOptions): Promise<void> {
  const invocation = { argv, env: await variables(options), cwd: options.workdir };
  using guest = await openGuest(session, sandboxId, options.user);
  Deno.exitCode = await (options.tty ? attachTerminal : attachStreams)(guest, invocation);
}

function volumeMounts(text: string, earlier: StartOptions["volume"] = []): StartOptions["volume"] {
  const [, name, path, access] = /^([^:]+):(.+?)(?::(ro|rw))?$/s.exec(text) ?? [];
  if (!name) throw new CliError(`"${text}" is not of the form NAME:PATH or NAME:PATH:ro`);
  return [...earlier, { name, path, readOnly: access === "ro" }];
}

function siteHeaders(text: string, earlier: StartOptions["header"] = {}): StartOptions["header"] {
  const [, site, name, value] = /^\s*(\S+)\s+([^\s:]+)\s*:\s*(.*)$/s.exec(text) ?? [];
  if (!site) throw new CliError("A header is written as 'api.example.com Name: value'");
  return { ...earlier, [site.toLowerCase()]: { ...earlier[site.toLowerCase()], [name]: value } };
}

async function variables({ env, envFile }: EnvOptions): Promise<Record<string, string>> {
  return { ...envFile ? await readEnvFile(envFile) : {}, ...env };
}

function withEnvOptions(command: Command): Command {
  return command
    .option("-e, --env <name=value>", "set an environment variable (repeatable)", pairs)
    .option("--env-file <path>", "set the variables in a file of NAME=value lines");
}

function withProcessOptions(command: Command): Command {
  return withEnvOptions(command)
    .option("-u, --user <name>", "the user to run as")
    .option("-w, --workdir <path>", "the directory to start in");
}
