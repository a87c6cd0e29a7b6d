/** Commands that say which server to use: auth and env. */
import type { Command } from "commander";
import { rm } from "node:fs/promises";
import { dirname } from "node:path";
import { unwrap } from "../../openapi/client.ts";
import { writeDurably } from "../../vmm/sys/files.ts";
import { shellQuote } from "../../vmm/sys/run.ts";
import { clientVariables, type Connection, parseServerUrl, savedLoginPath } from "../connection.ts";
import { CliError } from "../errors.ts";
import { examples, jsonOption, note, printResult } from "../output.ts";
import { readSecret } from "../secrets.ts";
import { openSession, type Session, sessionFor } from "../session.ts";
import { parseKeyFile, readTextFile } from "../text-files.ts";

export function addAuthCommands(program: Command): void {
  const overSsh = "ssh server sudo brood env | brood auth http://server:8080";
  program.command("auth")
    .summary("log in to a server, or check the login in use")
    .description("Save a server's URL and key for later commands. Without a URL, check the login in use.")
    .argument("[url]")
    .option("--key-file <path>", "read the key from this file, not from a prompt or a pipe")
    .option("--logout", "forget the saved login")
    .addOption(jsonOption())
    .addHelpText("after", examples("brood auth https://brood.example", overSsh))
    .action(async (url: string | undefined, options: { keyFile?: string; logout?: boolean }, command: Command) => {
      const path = savedLoginPath(Deno.env.toObject());
      if (options.logout) return await rm(path, { force: true });
      if (url !== undefined) return await logIn(parseServerUrl(url), options.keyFile, path);
      if (options.keyFile) throw new CliError("--key-file needs the server's URL", "brood auth URL --key-file PATH");
      const session = await openSession(command);
      await checkKey(session);
      const { apiUrl, source } = session.connection;
      printResult(command, { apiUrl, source }, `${apiUrl} accepts the key in ${source}`);
    });

  program.command("env")
    .description("print the variables that point E2B's SDKs at the server")
    .addOption(jsonOption())
    .addHelpText("after", examples("eval \"$(sudo brood env)\""))
    .action(async (_options: unknown, command: Command) => {
      const { connection } = await openSession(command);
      printResult(command, clientVariables(connection), exportLines(connection));
    });
}

async function logIn(apiUrl: string, keyFile: string | undefined, path: string): Promise<void> {
  const source = keyFile ?? "the input";
  const apiKey = parseKeyFile(keyFile ? await readTextFile(keyFile) : await readSecret("API key"), source);
  // The one URL serves sandbox traffic too, whether or not the server has a wildcard domain.
  const connection = { apiUrl, sandboxUrl: apiUrl, apiKey, source };
  await checkKey(sessionFor(connection));

  await Deno.mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeDurably(path, `${exportLines(connection)}\n`);
  note(`Logged in to ${apiUrl}. The key is in ${path}.`);
}

async function checkKey({ api }: Session): Promise<void> {
  await unwrap(api.GET("/v2/sandboxes", { params: { query: { limit: 1 } } }));
}

function exportLines(connection: Connection): string {
  const variables = Object.entries(clientVariables(connection));
  return variables.map(([name, value]) => `export ${name}=${shellQuote(value)}`).join("\n");
}
