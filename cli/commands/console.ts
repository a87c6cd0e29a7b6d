/** `brood console`. */
import type { Command } from "commander";
import { unwrap } from "../../openapi/client.ts";
import { examples, note, print } from "../output.ts";
import { openSession } from "../session.ts";

export function addConsoleCommand(program: Command): void {
  program.command("console")
    .description("print a link that signs a browser in to the web console")
    .addHelpText("after", examples("xdg-open \"$(sudo brood console)\""))
    .action(async (_options: unknown, command: Command) => {
      const { api, connection } = await openSession(command);
      const { token } = await unwrap(api.POST("/sessions", { body: { link: true } }));
      // In the fragment, which no server or proxy logs.
      print(`${connection.apiUrl}/console#${token}`);
      note("It works once, within 5 minutes.");
    });
}
