/** Commands that make templates: pull and build. */
import type { Command } from "commander";
import { basename, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { unwrap } from "../../openapi/client.ts";
import { messageOf } from "../../vmm/sys/errors.ts";
import { mebibytes, positiveCount } from "../arguments.ts";
import { CliError } from "../errors.ts";
import { examples, jsonOption, printableLines, printResult } from "../output.ts";
import { showProgress, withProgress } from "../progress.ts";
import { readRegistryLogin, type RegistryLoginOptions, withRegistryLoginOptions } from "../secrets.ts";
import { openSession, type Session } from "../session.ts";
import { readTextFile } from "../text-files.ts";

interface TemplateOptions {
  name?: string;
  cpus?: number;
  memory?: number;
  cache: boolean;
}

interface BuildOptions extends TemplateOptions {
  file?: string;
  start?: string;
  ready?: string;
}

interface Build {
  name: string;
  templateID: string;
  buildID: string;
}

const POLL_MS = 200;
const PULL_EXAMPLES = ["brood pull python:3.12 && brood start python:3.12", "brood pull ghcr.io/me/app -t app"];
const BUILD_EXAMPLES = ["brood build -t my-app", "brood build --start 'npm start' --ready 'curl -f localhost:3000'"];

export function addBuildCommands(program: Command): void {
  withRegistryLoginOptions(withTemplateOptions(program.command("pull"), "the image's own"))
    .description("make a template from an OCI image")
    .argument("<image>")
    .addOption(jsonOption())
    .addHelpText("after", examples(...PULL_EXAMPLES))
    .action(pull);

  withTemplateOptions(program.command("build"), "the directory's")
    .description("make a template from a Dockerfile")
    .argument("[directory]", "the files that COPY can use", ".")
    .option("-f, --file <path>", "the Dockerfile, if not the directory's own")
    .option("--start <command>", "leave this running in every sandbox, in place of CMD")
    .option("--ready <command>", "take the snapshot once this succeeds")
    .addOption(jsonOption())
    .addHelpText("after", examples(...BUILD_EXAMPLES))
    .action(build);
}

function withTemplateOptions(command: Command, defaultName: string): Command {
  return command
    .option("-t, --name <name>", `the template's NAME or NAME:TAG (default: ${defaultName})`)
    .option("--cpus <number>", "virtual CPUs for each of its sandboxes", positiveCount)
    .option("--memory <size>", "memory for each of its sandboxes, such as 2GiB", mebibytes)
    .option("--no-cache", "redo the work that an earlier build did");
}

async function pull(image: string, options: TemplateOptions & RegistryLoginOptions, command: Command): Promise<void> {
  const session = await openSession(command);
  const login = await readRegistryLogin(options);
  const name = options.name ?? templateNameOf(basename(image).replace(/@.*/, "").replace(/:latest$/, ""));
  const request = { name, cpuCount: options.cpus, memoryMB: options.memory };
  const { templateID, buildID } = await unwrap(session.api.POST("/v3/templates", { body: request }));
  await unwrap(session.api.POST("/v2/templates/{templateID}/builds/{buildID}", {
    params: { path: { templateID, buildID } },
    body: { fromImage: image, fromImageRegistry: login && { type: "registry", ...login }, force: !options.cache },
  }));
  await follow(session, { name, templateID, buildID });
  printResult(command, { name, templateID, buildID }, name);
}

/** E2B's SDK turns the Dockerfile into steps and uploads their files, so that it means here what it means there. */
async function build(directory: string, options: BuildOptions, command: Command): Promise<void> {
  if (options.ready && !options.start) throw new CliError("--ready needs --start");
  const dockerfile = options.file ?? join(directory, "Dockerfile");
  const text = await readTextFile(dockerfile);
  const { Template } = await import("e2b");
  const parse = () => {
    try {
      // The newline keeps the SDK from taking a one-line text for the path of a file.
      return Template({ fileContextPath: resolve(directory) }).fromDockerfile(`${text}\n`);
    } catch (error) {
      throw new CliError(`${dockerfile}: ${messageOf(error)}`);
    }
  };
  const steps = parse();
  const template = options.start ? steps.setStartCmd(options.start, options.ready ?? "true") : steps;
  const stepCount: number = JSON.parse(await Template.toJSON(template, false)).steps.length;

  const session = await openSession(command);
  const { apiUrl, apiKey } = session.connection;
  const name = options.name ?? templateNameOf(basename(resolve(directory)));
  const settings = { apiUrl, apiKey, cpuCount: options.cpus, memoryMB: options.memory, skipCache: !options.cache };
  const { templateId, buildId } = await withProgress("Uploading", Template.buildInBackground(template, name, settings));
  const started = { name, templateID: templateId, buildID: buildId };
  await follow(session, started, stepCount);
  printResult(command, started, name);
}

function templateNameOf(text: string): string {
  const [name, ...tag] = text.toLowerCase().split(":");
  return [name.replace(/[^a-z0-9_-]+/g, "-"), ...tag].join(":");
}

/** Prints the build's log as it grows, until the build is ready or has failed. */
async function follow({ api }: Session, { name, templateID, buildID }: Build, stepCount?: number): Promise<void> {
  using progress = showProgress(`Building ${name}`, stepCount ? { unit: "steps", total: stepCount } : undefined);
  for (let logsOffset = 0;;) {
    const params = { path: { templateID, buildID }, query: { logsOffset } };
    const info = await unwrap(api.GET("/templates/{templateID}/builds/{buildID}/status", { params }));
    for (const { level, message, step } of info.logEntries) {
      if (level !== "debug") progress.log(printableLines(message.trimEnd()));
      if (Number(step) > 0) progress.update(Number(step));
    }
    logsOffset += info.logEntries.length;
    if (info.logEntries.length > 0) continue;
    if (info.status === "ready") return;
    const reason = info.reason?.message ?? "no reason was given";
    if (info.status === "error") throw new CliError(`The build of ${name} failed: ${reason}`);
    await sleep(POLL_MS);
  }
}
