/** `brood mcp`. */
import type { Command } from "commander";
import { examples } from "../output.ts";
import { openSession } from "../session.ts";

export function addMcpCommand(program: Command): void {
  program.command("mcp")
    .description("offer sandboxes as tools to a coding agent, over the Model Context Protocol on standard input")
    .addHelpText("after", examples("npx @modelcontextprotocol/inspector brood mcp"))
    .action(async (_options: unknown, command: Command) => {
      const { serveMcp } = await import("../mcp.ts");
      await serveMcp(await openSession(command));
    });
}
