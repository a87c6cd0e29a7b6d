/** `brood snapshot` and `brood rollback`. */
import type { Command } from "commander";
import { allPages, type Schemas, unwrap } from "../../openapi/client.ts";
import { forEachName } from "../failure.ts";
import { ago, examples, jsonOption, printList, printResult, withListOptions } from "../output.ts";
import { withProgress } from "../progress.ts";
import { matchPrefix, openSession, resolveSandboxId, sandboxPath, type Session } from "../session.ts";

export function addSnapshotCommands(program: Command): void {
  const snapshot = program.command("snapshot")
    .description("save a sandbox's state to start from or return to")
    .addHelpText("after", examples("brood snapshot k3x --name deps-installed", "brood start deps-installed"));

  snapshot.command("create", { isDefault: true })
    .description("snapshot a sandbox, which runs on, and print the snapshot's id")
    .argument("<sandbox>")
    .option("--name <name>", "also call it NAME or NAME:TAG")
    .option("--no-memory", "keep only the disk")
    .addOption(jsonOption())
    .action(async (prefix: string, { name, memory }: { name?: string; memory: boolean }, command: Command) => {
      const session = await openSession(command);
      const id = await resolveSandboxId(session, prefix);
      const call = session.api.POST("/sandboxes/{sandboxID}/snapshots", { ...sandboxPath(id), body: { name, memory } });
      const created = await withProgress(`Capturing ${id}`, unwrap(call));
      printResult(command, created, created.snapshotID);
    });

  withListOptions(snapshot.command("ls"))
    .description("list snapshots")
    .argument("[sandbox]", "only those taken of this one")
    .action(async (prefix: string | undefined, _options: unknown, command: Command) => {
      const session = await openSession(command);
      printList(command, await listSnapshots(session, prefix && await resolveSandboxId(session, prefix)), {
        ID: ({ snapshotID }) => snapshotID,
        SANDBOX: ({ sandboxID }) => sandboxID,
        TAKEN: ({ createdAt }) => ago(createdAt),
        NAMES: ({ names }) => names.join(" "),
      });
    });

  snapshot.command("rm")
    .description("delete snapshots; sandboxes that started from them stay")
    .argument("<snapshot...>")
    .action(async (names: string[], _options: unknown, command: Command) => {
      const session = await openSession(command);
      const snapshots = await listSnapshots(session);
      await forEachName(names, async (name) => {
        const path = { templateID: resolveSnapshotId(snapshots, name) };
        await unwrap(session.api.DELETE("/templates/{templateID}", { params: { path } }));
      });
    });

  program.command("rollback")
    .description("return a sandbox to one of its snapshots, keeping its id")
    .argument("<sandbox>")
    .argument("<snapshot>")
    .addHelpText("after", examples("brood rollback k3x deps-installed"))
    .action(async (prefix: string, name: string, _options: unknown, command: Command) => {
      const session = await openSession(command);
      const id = await resolveSandboxId(session, prefix);
      const body = { snapshotID: resolveSnapshotId(await listSnapshots(session), name) };
      const call = session.api.POST("/sandboxes/{sandboxID}/rollback", { ...sandboxPath(id), body });
      await withProgress(`Rolling back ${id}`, unwrap(call));
    });
}

export function listSnapshots({ api }: Session, sandboxID?: string): Promise<Schemas["SnapshotInfo"][]> {
  return allPages((nextToken) => api.GET("/snapshots", { params: { query: { sandboxID, nextToken } } }));
}

function resolveSnapshotId(snapshots: Schemas["SnapshotInfo"][], name: string): string {
  const named = snapshots.find(({ names }) => names.includes(name) || names.includes(`${name}:default`));
  return named?.snapshotID
    ?? matchPrefix(name, snapshots.map(({ snapshotID }) => snapshotID), "snapshot", "brood snapshot ls");
}
