/** The operator's commands, which need an admin key: key, node, check and gc. */
import type { Command } from "commander";
import { unwrap } from "../../openapi/client.ts";
import { seconds } from "../arguments.ts";
import { forEachName } from "../failure.ts";
import { ago, examples, jsonOption, note, printList, printResult, withListOptions } from "../output.ts";
import { withProgress } from "../progress.ts";
import { matchPrefix, openSession, type Session } from "../session.ts";
import { formatSize } from "../units.ts";
import { addCheckCommand } from "./check.ts";

export function addAdminCommands(program: Command): void {
  addKeyCommands(
    program.command("key").description("create, list and revoke API keys")
      .addHelpText("after", examples("brood key create ci --team research", "brood key ls")),
  );
  addNodeCommands(
    program.command("node").description("list and drain a cluster's nodes")
      .addHelpText("after", examples("brood node ls", "brood node drain 5f2c")),
  );
  addCheckCommand(program);
  program.command("gc")
    .description("remove unused layers now, without waiting for the server to")
    .option("--build-cache", "empty the build cache first")
    .option("--unused-for <duration>", "but spare what was used within this time", seconds)
    .addOption(jsonOption())
    .addHelpText("after", examples("brood template rm old && brood gc"))
    .action(async ({ buildCache, unusedFor }: { buildCache?: boolean; unusedFor?: number }, command: Command) => {
      const { api } = await openSession(command);
      const call = buildCache
        ? api.DELETE("/build-cache", { params: { query: { unusedSeconds: unusedFor } } })
        : api.POST("/gc");
      const result = await withProgress("Collecting", unwrap(call));
      const text = `Layers removed: ${result.layersRemoved}. Space freed: ${formatSize(result.bytesFreed)}.`;
      printResult(command, result, text);
    });
}

function addKeyCommands(key: Command): void {
  key.command("create")
    .description("create a key and print it")
    .argument("<name>", "what it is for")
    .option("--team <team>", "the team that owns it, created if new (default: yours)")
    .option("--admin", "let it manage keys and nodes")
    .addOption(jsonOption())
    .action(async (name: string, { team, admin }: { team?: string; admin?: boolean }, command: Command) => {
      const { api } = await openSession(command);
      const created = await unwrap(api.POST("/api-keys", { body: { name, team, admin } }));
      printResult(command, created, created.key);
      note("Keep it now: the server stores only its hash.");
    });

  withListOptions(key.command("ls"))
    .description("list keys")
    .action(async (_options: unknown, command: Command) => {
      const { api } = await openSession(command);
      printList(command, await unwrap(api.GET("/api-keys")), {
        ID: ({ id }) => id,
        TEAM: ({ team }) => team,
        ADMIN: ({ admin }) => admin ? "yes" : "no",
        CREATED: ({ createdAt }) => ago(createdAt),
        NAME: ({ name }) => name,
      });
    });

  key.command("rm")
    .description("revoke keys")
    .argument("<id...>")
    .action(async (prefixes: string[], _options: unknown, command: Command) => {
      const { api } = await openSession(command);
      const ids = (await unwrap(api.GET("/api-keys"))).map(({ id }) => id);
      await forEachName(prefixes, async (prefix) => {
        const path = { apiKeyID: matchPrefix(prefix, ids, "key with the id", "brood key ls") };
        await unwrap(api.DELETE("/api-keys/{apiKeyID}", { params: { path } }));
      });
    });
}

function addNodeCommands(node: Command): void {
  withListOptions(node.command("ls"))
    .description("list nodes")
    .action(async (_options: unknown, command: Command) => {
      const { api } = await openSession(command);
      printList(command, await unwrap(api.GET("/nodes")), {
        ID: ({ id }) => id,
        STATUS: ({ status }) => status,
        HYPERVISOR: ({ hypervisor }) => hypervisor,
        SANDBOXES: ({ sandboxCount }) => sandboxCount,
        CPUS: ({ metrics }) => `${metrics.allocatedCPU} of ${metrics.cpuCount}`,
        MEMORY: ({ metrics }) =>
          `${formatSize(metrics.allocatedMemoryBytes)} of ${formatSize(metrics.memoryTotalBytes)}`,
        VERSION: ({ version }) => version,
      });
    });

  node.command("drain")
    .description("move a node's sandboxes to other nodes, and keep new ones off it")
    .argument("<node>")
    .addOption(jsonOption())
    .action(async (prefix: string, _options: unknown, command: Command) => {
      const session = await openSession(command);
      const call = session.api.POST("/nodes/{nodeID}/drain", await nodePath(session, prefix));
      const result = await withProgress("Draining", unwrap(call));
      printResult(command, result, `Sandboxes moved: ${result.moved}. Left paused: ${result.paused}.`);
    });

  node.command("undrain")
    .description("let a drained node take sandboxes again")
    .argument("<node>")
    .action(async (prefix: string, _options: unknown, command: Command) => {
      const session = await openSession(command);
      await unwrap(session.api.DELETE("/nodes/{nodeID}/drain", await nodePath(session, prefix)));
    });
}

async function nodePath({ api }: Session, prefix: string): Promise<{ params: { path: { nodeID: string } } }> {
  const ids = (await unwrap(api.GET("/nodes"))).map(({ id }) => id);
  return { params: { path: { nodeID: matchPrefix(prefix, ids, "node", "brood node ls") } } };
}
