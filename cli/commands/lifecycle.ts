/** Commands that change a sandbox's state: pause, resume, fork, timeout and rm. */
import type { Command } from "commander";
import { BroodError, unwrap } from "../../openapi/client.ts";
import { positiveCount, seconds, timeoutOption } from "../arguments.ts";
import { forEachName, reportFailure } from "../failure.ts";
import { examples, jsonOption, note, printResult } from "../output.ts";
import { withProgress } from "../progress.ts";
import { openSession, resolveSandboxId, sandboxPath, type Session } from "../session.ts";

export function addLifecycleCommands(program: Command): void {
  program.command("pause")
    .description("pause sandboxes, freeing their CPU and memory")
    .argument("<sandbox...>")
    .option("--no-memory", "keep only the disk, so that the next start is a boot")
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
    .option("-n, --count <number>", "how many clones, up to 100", positiveCount, 1)
    .addOption(timeoutOption("how long the clones live"))
    .addOption(jsonOption())
    .addHelpText("after", examples("for id in $(brood fork -n 16 k3x); do brood exec $id make test & done"))
    .action(async (prefix: string, { count, timeout }: { count: number; timeout: number }, command: Command) => {
      const session = await openSession(command);
      const id = await resolveSandboxId(session, prefix);
      const call = session.api.POST("/sandboxes/{sandboxID}/fork", { ...sandboxPath(id), body: { count, timeout } });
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

  program.command("rm")
    .alias("kill")
    .description("kill sandboxes, running or paused; their forks and snapshots stay")
    .argument("<sandbox...>")
    .addHelpText("after", examples("brood rm k3x 9fq"))
    .action(forEachSandbox("Removing", ({ api }, id) => unwrap(api.DELETE("/sandboxes/{sandboxID}", sandboxPath(id)))));
}

async function pause({ api }: Session, id: string, { memory }: { memory: boolean }): Promise<void> {
  const call = api.POST("/sandboxes/{sandboxID}/pause", { ...sandboxPath(id), body: { memory } });
  if ((await call).response.status === 409) note(`Sandbox ${id} is already paused.`);
  else await unwrap(call);
}

async function resume({ api }: Session, id: string, options: { timeout: number; memory: boolean }): Promise<void> {
  const body = { timeout: options.timeout, memory: options.memory ? undefined : false };
  await unwrap(api.POST("/v2/sandboxes/{sandboxID}/connect", { ...sandboxPath(id), body }));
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
