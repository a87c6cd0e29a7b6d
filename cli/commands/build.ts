/** Commands that make templates: pull and build. */
import type { Command } from "commander";
import { basename, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Schemas, unwrap } from "../../openapi/client.ts";
import { listed, mebibytes, pairs, positiveCount } from "../arguments.ts";
import { listContext, readDockerfile, readDockerignore, uploadContext } from "../build-context.ts";
import { CliError } from "../errors.ts";
import { examples, jsonOption, note, printableLines, printResult } from "../output.ts";
import { showProgress, withProgress } from "../progress.ts";
import { countsOnDefaultUser, startSdkBuild } from "../sdk-build.ts";
import { readBuildSecret, readRegistryLogin, type RegistryLoginOptions, withRegistryLoginOptions } from "../secrets.ts";
import { openSession, type Session } from "../session.ts";

interface TemplateOptions {
  name?: string;
  cpus?: number;
  maxCpus?: number;
  maxMemory?: number;
  memory?: number;
  disk?: number;
  cache: boolean;
}

interface BuildOptions extends TemplateOptions, RegistryLoginOptions {
  file?: string;
  start?: string;
  ready?: string;
  target?: string;
  buildArg?: Record<string, string>;
  secret?: string[];
  registry: string;
  sdk?: boolean;
}

interface Build {
  name: string;
  templateID: string;
  buildID: string;
}

const POLL_MS = 200;
const PULL_EXAMPLES = ["brood pull python:3.12 && brood start python:3.12", "brood pull ghcr.io/me/app -t app"];
const BUILD_EXAMPLES = [
  "brood build -t my-app",
  "brood build --start 'npm start' --ready 'curl -f localhost:3000'",
  "brood build --target test --build-arg VERSION=22 --secret id=npmrc,src=$HOME/.npmrc",
];

export function addBuildCommands(program: Command): void {
  withRegistryLoginOptions(withTemplateOptions(program.command("pull"), "the image's own"))
    .description("make a template from an OCI image")
    .argument("<image>")
    .addOption(jsonOption())
    .addHelpText("after", examples(...PULL_EXAMPLES))
    .action(pull);

  withRegistryLoginOptions(withTemplateOptions(program.command("build"), "the directory's"))
    .description("make a template from a Dockerfile")
    .argument("[directory]", "the files that COPY can use", ".")
    .option("-f, --file <path>", "the Dockerfile, if not the directory's own")
    .option("--start <command>", "leave this running in every sandbox, in place of CMD")
    .option("--ready <command>", "take the snapshot once this succeeds")
    .option("--target <stage>", "the stage to build, if not the last")
    .option("--build-arg <name[=value]>", "set an ARG, by default from this environment (repeatable)", buildArguments)
    .option("--secret <id=name,src=path>", "for RUN --mount=type=secret; or id=name,env=NAME (repeatable)", listed)
    .option("--registry <host>", "the registry that --username is for", "docker.io")
    .option("--sdk", "read the Dockerfile as E2B's SDKs do, in place of BuildKit")
    .addOption(jsonOption())
    .addHelpText("after", examples(...BUILD_EXAMPLES))
    .action(build);
}

function withTemplateOptions(command: Command, defaultName: string): Command {
  return command
    .option("-t, --name <name>", `the template's NAME or NAME:TAG (default: ${defaultName})`)
    .option("--cpus <number>", "virtual CPUs for each of its sandboxes", positiveCount)
    .option("--memory <size>", "memory for each of its sandboxes, such as 2GiB", mebibytes)
    .option("--max-cpus <number>", "let them be resized up to this", positiveCount)
    .option("--max-memory <size>", "and up to this", mebibytes)
    .option("--disk <size>", "the size of their disk (default: 16GiB)", mebibytes)
    .option("--no-cache", "redo the work that an earlier build did");
}

async function pull(image: string, options: TemplateOptions & RegistryLoginOptions, command: Command): Promise<void> {
  const session = await openSession(command);
  const login = await readRegistryLogin(options);
  const name = options.name ?? templateNameOf(basename(image).replace(/@.*/, "").replace(/:latest$/, ""));
  const started = await requestBuild(session, name, options);
  await startBuild(session, started, options, {
    fromImage: image,
    fromImageRegistry: login && { type: "registry", ...login },
  });
  await follow(session, started);
  printResult(command, started, name);
}

async function build(directory: string, options: BuildOptions, command: Command): Promise<void> {
  if (options.ready && !options.start) throw new CliError("--ready needs --start");
  const path = options.file ?? join(directory, "Dockerfile");
  const dockerfile = await readDockerfile(path);
  const name = options.name ?? templateNameOf(basename(resolve(directory)));
  const { target, buildArg: buildArgs, secret, username, disk, start: startCmd } = options;
  const readyCmd = startCmd && (options.ready ?? "true");
  const needsBuildKit = [target, buildArgs, secret, username, disk].some(Boolean);
  if (options.sdk && needsBuildKit) {
    throw new CliError("--sdk cannot go with --target, --build-arg, --secret, --username or --disk");
  }
  const session = await openSession(command);

  let started: Build;
  if (options.sdk || (!needsBuildKit && countsOnDefaultUser(dockerfile))) {
    if (!options.sdk) note(`${path} uses the account "user" without making it, so it is read as E2B's SDKs do.`);
    if (options.maxCpus || options.maxMemory) throw new CliError("--max-cpus and --max-memory cannot go with --sdk");
    const settings = { cpuCount: options.cpus, memoryMB: options.memory, skipCache: !options.cache };
    const starting = startSdkBuild(session, { name, directory, path, dockerfile, startCmd, readyCmd }, settings);
    started = { name, ...await withProgress("Uploading", starting) };
  } else {
    const dockerignore = await readDockerignore(directory, path);
    const files = await listContext(directory, dockerignore);
    const secrets = Object.fromEntries(await Promise.all(secret?.map(readBuildSecret) ?? []));
    const login = await readRegistryLogin(options);
    started = await requestBuild(session, name, options);
    const filesHash = await uploadContext(session, started.templateID, files);
    const registryLogins = login && { [options.registry]: login };
    const fromDockerfile = { dockerfile, dockerignore, filesHash, target, buildArgs, secrets, registryLogins };
    await startBuild(session, started, options, { fromDockerfile, startCmd, readyCmd });
  }
  await follow(session, started);
  printResult(command, started, name);
}

async function requestBuild({ api }: Session, name: string, options: TemplateOptions): Promise<Build> {
  const { cpus, memory, maxCpus, maxMemory } = options;
  const body = { name, cpuCount: cpus, memoryMB: memory, maxCpuCount: maxCpus, maxMemoryMB: maxMemory };
  const { templateID, buildID } = await unwrap(api.POST("/v3/templates", { body }));
  return { name, templateID, buildID };
}

async function startBuild(
  { api }: Session,
  { templateID, buildID }: Build,
  { cache, disk }: TemplateOptions,
  recipe: Schemas["TemplateBuildStartV2"],
): Promise<void> {
  await unwrap(api.POST("/v2/templates/{templateID}/builds/{buildID}", {
    params: { path: { templateID, buildID } },
    body: { ...recipe, diskSizeMB: disk, force: !cache },
  }));
}

/** As with Docker, a name alone takes this process's value, and is left out if there is none. */
function buildArguments(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  if (text.includes("=")) return pairs(text, earlier);
  const value = Deno.env.get(text);
  return value === undefined ? earlier : { ...earlier, [text]: value };
}

function templateNameOf(text: string): string {
  const [name, ...tag] = text.toLowerCase().split(":");
  return [name.replace(/[^a-z0-9_-]+/g, "-"), ...tag].join(":");
}

/** Prints the build's log as it grows, until the build is ready or has failed. */
async function follow({ api }: Session, { name, templateID, buildID }: Build): Promise<void> {
  using progress = showProgress(`Building ${name}`);
  for (let logsOffset = 0;;) {
    const params = { path: { templateID, buildID }, query: { logsOffset } };
    const info = await unwrap(api.GET("/templates/{templateID}/builds/{buildID}/status", { params }));
    for (const { level, message } of info.logEntries) {
      if (level !== "debug") progress.log(printableLines(message.trimEnd()));
    }
    logsOffset += info.logEntries.length;
    if (info.logEntries.length > 0) continue;
    if (info.status === "ready") return;
    const reason = info.reason?.message ?? "no reason was given";
    if (info.status === "error") throw new CliError(`The build of ${name} failed: ${reason}`);
    await sleep(POLL_MS);
  }
}
