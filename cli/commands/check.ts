/** `brood check`, which needs an admin key. */
import type { Command } from "commander";
import { type Schemas, unwrap } from "../../openapi/client.ts";
import { forEachName } from "../failure.ts";
import { examples, jsonOption, printResult } from "../output.ts";
import { withProgress } from "../progress.ts";
import { matchPrefix, openSession } from "../session.ts";

type NodeReport = Schemas["CheckReport"] & { nodeID: string };

export function addCheckCommand(program: Command): void {
  program.command("check")
    .description("read all stored data, and name what is damaged and whom it affects")
    .argument("[node]", "check only this node")
    .addOption(jsonOption())
    .addHelpText("after", examples("brood check", "brood check --json | jq '.[].faults'"))
    .action(async (prefix: string | undefined, _options: unknown, command: Command) => {
      const { api } = await openSession(command);
      const ids = (await unwrap(api.GET("/nodes"))).map(({ id }) => id);
      const reports: NodeReport[] = [];
      await forEachName(prefix ? [matchPrefix(prefix, ids, "node", "brood node ls")] : ids, async (nodeID) => {
        const call = api.POST("/nodes/{nodeID}/check", { params: { path: { nodeID } } });
        reports.push({ nodeID, ...await withProgress(`Checking ${nodeID}`, unwrap(call)) });
      });
      printResult(command, reports, reports.flatMap(linesOf).join("\n"));
      if (reports.some(({ faults }) => faults.some(({ state }) => state !== "mended"))) Deno.exitCode = 1;
    });
}

function linesOf({ nodeID, filesChecked, filesWithoutChecksums, faults }: NodeReport): string[] {
  return [
    ...faults.flatMap(({ state, detail, affects }) => [
      `${state}: ${detail}`,
      ...affects.map(({ kind, id, name, team }) =>
        `  ${kind} ${id}${name ? ` (${name})` : ""}${team && ` of ${team}`}`
      ),
    ]),
    `Node ${nodeID}. Files read: ${filesChecked}. Without checksums: ${filesWithoutChecksums}. Faults: ${faults.length}.`,
  ];
}
