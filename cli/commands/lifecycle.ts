/** Commands that change a sandbox's state: pause, resume, fork, timeout, resize, label and rm. */
import type { Command } from "commander";
import { BroodError, unwrap } from "../../openapi/client.ts";
import {
  listed,
  pairs,
  positiveCount,
  seconds,
  type SizeOptions,
  timeoutOption,
  withSizeOptions,
} from "../arguments.ts";
import { forEachName, reportFailure } from "../failure.ts";
import { examples, jsonOption, note, print, printResult } from "../output.ts";
import { withProgress } from "../progress.ts";
import { openSession, resolveSandboxId, sandboxPath, type Session } from "../session.ts";

const MAX_CLONES = 100;

interface ForkOptions {
  count: number;
  timeout: number;
  metadata?: Record<string, string>;
  env?: Record<string, string>;
}

export function addLifecycleCommands(program: Command): void {
  program.command("pause")
    .description("pause sandboxes, freeing their CPU and memory")
    .argument("<sandbox...>")
    .option("--no-memory", "keep only the disk, so that the next start is a boot")
    .option("--strict", "leave it running if its daemon does not answer")
    .addHelpText("after", examples("brood pause k3x"))
    .action(forEachSandbox("Pausing", pause));

  program.command("resume")
    .description("resume paused sandboxes")
    .argument("<sandbox...>")
    .addOption(timeoutOption("how long they live from now"))
    .option("--no-memory", "boot from the disk instead of continuing")
    .addHelpText("after", examples("brood resume k3x --timeout 8h"))
    .action(forEachSandbox("Resuming", resume));

  program.command("fork")
    .description("clone a running sandbox, memory and all, and print the clones' ids")
    .argument("<sandbox>")
    .option("-n, --count <number>", `how many clones, up to ${MAX_CLONES}`, positiveCount, 1)
    .addOption(timeoutOption("how long the clones live"))
    .option("-m, --metadata <key=value>", "label the clones; {n} stands for each one's number (repeatable)", pairs)
    .option("-e, --env <name=value>", "set a variable in them, with {n} likewise (repeatable)", pairs)
    .addOption(jsonOption())
    .addHelpText("after", examples("for id in $(brood fork -n 16 k3x); do brood exec $id make test & done"))
    .action(async (prefix: string, { count, timeout, metadata, env }: ForkOptions, command: Command) => {
      const session = await openSession(command);
      const id = await resolveSandboxId(session, prefix);
      const labelsOf = (at: number) => ({ metadata: numbered(metadata, at), envVars: numbered(env, at) });
      const children = (metadata || env)
        && Array.from({ length: Math.min(count, MAX_CLONES) }, (_, at) => labelsOf(at));
      const call = session.api.POST("/sandboxes/{sandboxID}/fork", {
        ...sandboxPath(id),
        body: { count, timeout, children },
      });
      const results = await withProgress(`Forking ${id}`, unwrap(call));
      const ids = results.flatMap(({ sandbox }) => sandbox?.sandboxID ?? []);
      if (ids.length > 0) printResult(command, results, ids.join("\n"));
      for (const { error } of results) if (error) reportFailure(new BroodError(error.code, error));
    });

  program.command("timeout")
    .description("set how long a sandbox lives from now")
    .argument("<sandbox>")
    .argument("<duration>", "such as 90s, 30m or 2d", seconds)
    .addHelpText("after", examples("brood timeout k3x 1h30m"))
    .action(async (prefix: string, timeout: number, _options: unknown, command: Command) => {
      const session = await openSession(command);
      const id = await resolveSandboxId(session, prefix);
      const call = session.api.POST("/sandboxes/{sandboxID}/timeout", { ...sandboxPath(id), body: { timeout } });
      await withProgress(`Updating ${id}`, unwrap(call));
    });

  withSizeOptions(program.command("resize"))
    .description("give sandboxes more memory, or another number of CPUs, resuming those that are paused")
    .argument("<sandbox...>")
    .addHelpText(
      "after",
      examples("brood build -t app --memory 1GiB --max-memory 8GiB", "brood resize k3x --memory 4GiB"),
    )
    .action(forEachSandbox("Resizing", resize));

  program.command("label")
    .description("edit a sandbox's metadata, and print it")
    .argument("<sandbox>")
    .argument("[key=value...]", "to set")
    .option("--rm <key>", "remove this key (repeatable)", listed)
    .addHelpText("after", examples("brood label k3x reward=0.8 --rm pending"))
    .action(async (prefix: string, items: string[], { rm = [] }: { rm?: string[] }, command: Command) => {
      const body = {
        ...Object.fromEntries(rm.map((key) => [key, null])),
        ...items.reduce((all, item) => pairs(item, all), {}),
      };
      const session = await openSession(command);
      const path = sandboxPath(await resolveSandboxId(session, prefix));
      print(
        JSON.stringify(await unwrap(session.api.PATCH("/sandboxes/{sandboxID}/metadata", { ...path, body })), null, 2),
      );
    });

  program.command("rm")
    .alias("kill")
    .description("kill sandboxes, running or paused; their forks and snapshots stay")
    .argument("<sandbox...>")
    .addHelpText("after", examples("brood rm k3x 9fq"))
    .action(forEachSandbox("Removing", ({ api }, id) => unwrap(api.DELETE("/sandboxes/{sandboxID}", sandboxPath(id)))));
}

async function pause(
  { api }: Session,
  id: string,
  { memory, strict }: { memory: boolean; strict?: boolean },
): Promise<void> {
  const call = api.POST("/sandboxes/{sandboxID}/pause", {
    ...sandboxPath(id),
    body: { memory, requireHealthyGuest: strict },
  });
  if ((await call).response.status === 409) note(`Sandbox ${id} is already paused.`);
  else await unwrap(call);
}

async function resume({ api }: Session, id: string, options: { timeout: number; memory: boolean }): Promise<void> {
  const body = { timeout: options.timeout, memory: options.memory ? undefined : false };
  await unwrap(api.POST("/v2/sandboxes/{sandboxID}/connect", { ...sandboxPath(id), body }));
}

async function resize({ api }: Session, id: string, { cpus, memory }: SizeOptions): Promise<void> {
  const request = { ...sandboxPath(id), body: { cpuCount: cpus, memoryMB: memory } };
  const call = api.PATCH("/sandboxes/{sandboxID}/size", request);
  if ((await call).response.status === 409) await unwrap(api.POST("/v2/sandboxes/{sandboxID}/connect", request));
  else await unwrap(call);
}

function numbered(values: Record<string, string> = {}, at: number): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value.replaceAll("{n}", `${at}`)]));
}

/** The action of a command that takes any number of sandboxes. */
function forEachSandbox<Flags>(doing: string, act: (session: Session, id: string, flags: Flags) => Promise<unknown>) {
  return async (prefixes: string[], flags: Flags, command: Command): Promise<void> => {
    const session = await openSession(command);
    // All are resolved first: removing one sandbox must not change what the next prefix means.
    const ids: string[] = [];
    await forEachName(prefixes, async (prefix) => ids.push(await resolveSandboxId(session, prefix)));
    await forEachName([...new Set(ids)], (id) => withProgress(`${doing} ${id}`, act(session, id, flags)));
  };
}
