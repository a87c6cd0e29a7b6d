/** Commands that show sandboxes: ls, inspect and logs. */
import { type Command, Option } from "commander";
import { setTimeout as sleep } from "node:timers/promises";
import { type Schemas, unwrap } from "../../openapi/client.ts";
import { pairs } from "../arguments.ts";
import { ago, examples, print, printable, printList, wantsJson, withListOptions } from "../output.ts";
import { listSandboxes, openSession, resolveSandboxId, sandboxPath } from "../session.ts";
import { formatDuration, formatSize, MIB } from "../units.ts";

type Sandbox = Schemas["ListedSandbox"];
type LogEntry = Schemas["SandboxLogEntry"];

interface ListOptions {
  quiet?: boolean;
  state?: Schemas["SandboxState"];
  reason?: Schemas["EndReason"];
  parent?: string;
  allTeams?: boolean;
  template?: string;
  metadata?: Record<string, string>;
}

const LOG_PAGE_SIZE = 1000;
const LOG_POLL_MS = 500;

export function addListCommands(program: Command): void {
  withListOptions(program.command("ls"))
    .alias("list")
    .description("list sandboxes, each fork under its parent")
    .option("-q, --quiet", "print only ids")
    .addOption(new Option("--state <state>", "only those in this state").choices(["running", "paused", "ended"]))
    .option("--reason <reason>", "only those that ended for this reason, such as out_of_memory")
    .option("--parent <sandbox>", "only the forks of this one")
    .option("-A, --all-teams", "of every team, with an admin key")
    .option("--template <name>", "only those of this template")
    .option("-m, --metadata <key=value>", "only those with this label (repeatable)", pairs)
    .addHelpText("after", examples("brood ls -m run=42", "brood ls -q --state paused | xargs brood rm"))
    .action(list);

  program.command("inspect")
    .description("print all that is known of a sandbox, or why it ended")
    .argument("<sandbox>")
    .addHelpText("after", examples("brood inspect k3x"))
    .action(async (prefix: string, _options: unknown, command: Command) => {
      const session = await openSession(command);
      const path = sandboxPath(await resolveSandboxId(session, prefix));
      const { data: termination } = await session.api.GET("/sandboxes/{sandboxID}/termination", path);
      print(JSON.stringify(termination ?? await unwrap(session.api.GET("/sandboxes/{sandboxID}", path)), null, 2));
    });

  withListOptions(program.command("logs"))
    .description("print a sandbox's log")
    .argument("<sandbox>")
    .option("-f, --follow", "keep printing until the sandbox ends")
    .addHelpText("after", examples("brood logs -f k3x"))
    .action(printLogs);
}

async function list(options: ListOptions, command: Command): Promise<void> {
  const { quiet, state, reason, parent, allTeams, template, metadata } = options;
  const session = await openSession(command);
  const parentSandboxID = parent && await resolveSandboxId(session, parent);
  const filter = new URLSearchParams(Object.entries(metadata ?? {}).map((pair) => pair.map(encodeURIComponent)));
  const query = {
    state: state && [state],
    reason: reason && [reason],
    parentSandboxID,
    template,
    metadata: String(filter) || undefined,
  };
  const branches = forkTree(await listSandboxes(session, query));
  if (quiet) return branches.forEach((_branch, { sandboxID }) => print(sandboxID));
  printList(command, [...branches.keys()], {
    ID: (sandbox) => branches.get(sandbox) + sandbox.sandboxID,
    TEMPLATE: ({ alias, templateID }) => alias ?? templateID,
    ...allTeams && { TEAM: ({ teamID }: Sandbox) => teamID },
    STATE: ({ state, asleep, termination }) => termination?.reason ?? (asleep ? "asleep" : state),
    CPUS: ({ cpuCount }) => cpuCount,
    MEMORY: ({ memoryMB }) => formatSize(memoryMB * MIB),
    STARTED: ({ startedAt }) => ago(startedAt),
    TIMEOUT: ({ state, endAt }) =>
      state === "running" ? `in ${formatDuration(Date.parse(endAt) - Date.now())}` : undefined,
    METADATA: ({ metadata }) => Object.entries(metadata ?? {}).map((pair) => pair.join("=")).join(" "),
  });
}

/** The sandboxes in tree order, each with the branch to draw before it. One whose parent is absent is a root. */
export function forkTree(sandboxes: Sandbox[]): Map<Sandbox, string> {
  const ids = new Set<string | undefined>(sandboxes.map(({ sandboxID }) => sandboxID));
  const children = Map.groupBy(sandboxes, ({ parentSandboxID: parent }) => ids.has(parent) ? parent : undefined);
  const branches = new Map<Sandbox, string>();
  const visit = (sandbox: Sandbox, branch: string, indent: string) => {
    branches.set(sandbox, branch);
    children.get(sandbox.sandboxID)?.forEach((child, index, { length }) => {
      const isLast = index === length - 1;
      visit(child, indent + (isLast ? "└─ " : "├─ "), indent + (isLast ? "   " : "│  "));
    });
  };
  for (const root of children.get(undefined) ?? []) visit(root, "", "");
  return branches;
}

async function printLogs(prefix: string, { follow }: { follow?: boolean }, command: Command): Promise<void> {
  const session = await openSession(command);
  const path = { sandboxID: await resolveSandboxId(session, prefix) };
  const format = wantsJson(command) ? JSON.stringify : formatLogEntry;
  // The cursor is a time, and several entries may share it, so each page repeats those that were printed last.
  let cursor = 0;
  let printedAtCursor = 0;
  let isLastRound = !follow;
  while (true) {
    const query = { cursor, limit: LOG_PAGE_SIZE, direction: "forward" } as const;
    const { logs } = await unwrap(session.api.GET("/v2/sandboxes/{sandboxID}/logs", { params: { path, query } }));
    const fresh = logs.slice(printedAtCursor);
    for (const entry of fresh) {
      print(format(entry));
      const time = Date.parse(entry.timestamp);
      printedAtCursor = time === cursor ? printedAtCursor + 1 : 1;
      cursor = time;
    }
    if (logs.length === LOG_PAGE_SIZE && fresh.length > 0) continue;
    if (isLastRound) return;
    await sleep(LOG_POLL_MS);
    isLastRound = (await session.api.GET("/sandboxes/{sandboxID}", { params: { path } })).response.status === 404;
  }
}

function formatLogEntry({ timestamp, level, message, fields }: LogEntry): string {
  const details = Object.entries(fields).map((pair) => pair.join("="));
  return printable([timestamp, level.toUpperCase().padEnd(5), message, ...details].join(" "));
}
