/** `brood team` and `brood df`. */
import type { Command } from "commander";
import { type Schemas, unwrap } from "../../openapi/client.ts";
import { mebibytes, seconds } from "../arguments.ts";
import { CliError } from "../errors.ts";
import {
  examples,
  formatTable,
  jsonOption,
  print,
  printList,
  printResult,
  wantsJson,
  withListOptions,
} from "../output.ts";
import { openSession } from "../session.ts";
import { count } from "../setting-values.ts";
import { formatSize, MIB, parseSizeBytes } from "../units.ts";

/** Each quota's flag, its help, and how its value is read. */
const QUOTAS: Record<keyof Schemas["Quotas"], [string, string, (text: string) => number]> = {
  sandboxes: ["sandboxes", "how many may run, or be asleep", count],
  vcpus: ["vcpus", "their vCPUs", count],
  memoryMB: ["memory", "their memory, such as 64GiB", mebibytes],
  storedBytes: ["stored", "paused sandboxes, snapshots, templates and volumes, such as 1TiB", parseSizeBytes],
  timeoutSeconds: ["timeout", "the longest timeout, such as 8h", seconds],
  requestsPerSecond: ["rate", "API requests a second", count],
};

const teamPath = (teamID: string): { path: { teamID: string } } => ({ path: { teamID } });

export function addTeamCommands(program: Command): void {
  const team = program.command("team")
    .description("list teams, limit them, see their usage and delete them")
    .addHelpText(
      "after",
      examples("brood team quota research --sandboxes 500 --memory 1TiB", "brood ls --team research"),
    );

  withListOptions(team.command("ls"))
    .description("list teams, each with its use and quotas")
    .action(async (_options: unknown, command: Command) => {
      const used =
        (name: "sandboxes" | "vcpus" | "memoryMB" | "storedBytes", format: (value: number) => string = String) =>
        ({ use, quotas }: Schemas["TeamSummary"]): string =>
          [use[name], quotas[name] ?? []].flat().map((value) => format(value)).join(" of ");
      printList(command, await unwrap((await openSession(command)).api.GET("/teams")), {
        TEAM: ({ teamID }) => teamID,
        RUNNING: used("sandboxes"),
        PAUSED: ({ use }) => use.pausedSandboxes,
        VCPUS: used("vcpus"),
        MEMORY: used("memoryMB", (value) => formatSize(value * MIB)),
        STORED: used("storedBytes", formatSize),
        KEYS: ({ use }) => use.keys,
      });
    });

  const quota = team.command("quota").description("change a team's quotas, and print them. The value none lifts one")
    .argument("<team>");
  for (const [flag, help] of Object.values(QUOTAS)) quota.option(`--${flag} <limit>`, help);
  quota.action(async (name: string, flags: Record<string, string | undefined>, command: Command) => {
    const changes = Object.entries(QUOTAS).filter(([, [flag]]) => flags[flag] !== undefined)
      .map(([field, [flag, , parse]]) => [field, /^none$/i.test(flags[flag]!) ? undefined : parse(flags[flag]!)]);
    const { api } = await openSession(command);
    const params = teamPath(name);
    const body = { ...(await unwrap(api.GET("/teams/{teamID}", { params }))).quotas, ...Object.fromEntries(changes) };
    if (changes.length > 0) await unwrap(api.PUT("/teams/{teamID}/quotas", { params, body }));
    print(JSON.stringify(body, null, 2));
  });

  team.command("usage")
    .description("add up what a team's sandboxes have used")
    .argument("<team>")
    .option("--since <duration>", "how far back (default: 7d)", seconds)
    .addOption(jsonOption())
    .action(async (name: string, { since }: { since?: number }, command: Command) => {
      const { api } = await openSession(command);
      const query = { start: since && Math.max(0, Math.floor(Date.now() / 1000) - since) };
      const usage = await unwrap(api.GET("/teams/{teamID}/usage", { params: { ...teamPath(name), query } }));
      const [vcpuSeconds, gibSeconds] = [usage.vcpuSeconds, usage.gibSeconds].map(Math.round);
      printResult(command, usage, `Starts: ${usage.starts}. vCPU-seconds: ${vcpuSeconds}. GiB-seconds: ${gibSeconds}.`);
    });

  team.command("rm")
    .description("delete a team with its keys, sandboxes, templates, volumes, secrets and webhooks")
    .argument("<team>")
    .option("-y, --yes", "do not ask first")
    .action(async (name: string, { yes }: { yes?: boolean }, command: Command) => {
      const { api } = await openSession(command);
      if (!yes && !confirm(`Delete the team ${name}, and all that it owns?`)) {
        throw new CliError("Nothing was deleted", "--yes does not ask.");
      }
      await unwrap(api.DELETE("/teams/{teamID}", { params: teamPath(name) }));
    });

  withListOptions(program.command("df"))
    .description("show what takes the disk, and what deleting it would free")
    .addHelpText("after", examples("brood df", "brood gc --build-cache"))
    .action(async (_options: unknown, command: Command) => {
      const report = await unwrap((await openSession(command)).api.GET("/storage"));
      if (wantsJson(command)) return print(JSON.stringify(report, null, 2));
      type Use = { kind: string; bytes: number; freeableBytes: number };
      const sizes = {
        SIZE: ({ bytes }: Use) => formatSize(bytes),
        FREEABLE: ({ freeableBytes }: Use) => formatSize(freeableBytes),
      };
      const kinds = formatTable(report.kinds, { KIND: ({ kind }) => kind, COUNT: ({ count }) => count, ...sizes });
      const largest = formatTable(report.largest.slice(0, 20), {
        KIND: ({ kind }) => kind,
        ID: ({ id }) => id,
        NAME: ({ name }) => name,
        TEAM: ({ team }) => team,
        ...sizes,
      });
      print([...kinds, "", ...largest, "", `In all: ${formatSize(report.totalBytes)}`].join("\n"));
    });
}
