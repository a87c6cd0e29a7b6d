/** What a command works with: the server's client, and the means to turn what the user typed into ids. */
import type { Command } from "commander";
import { allPages, type BroodClient, createBroodClient, type operations, type Schemas } from "../openapi/client.ts";
import { type Connection, findConnection } from "./connection.ts";
import { CliError } from "./errors.ts";

export interface Session {
  connection: Connection;
  api: BroodClient;
}

const MAX_MATCHES_SHOWN = 5;

export async function openSession(command: Command): Promise<Session> {
  const { dataDir, team, allTeams } = command.optsWithGlobals();
  return sessionFor(await findConnection(Deno.env.toObject(), dataDir), allTeams ? "*" : team);
}

export function sessionFor(connection: Connection, team?: string): Session {
  const { apiUrl, apiKey, source } = connection;
  const explainingFetch = async (request: Request) => {
    // A redirect would carry the key to whichever host it names.
    const response = await fetch(request, { redirect: "manual" }).catch((error: Error) => {
      const cause = (error.cause instanceof Error ? error.cause : error).message.split(": ").at(-1);
      throw new CliError(`Cannot reach ${apiUrl}: ${cause}`, "Is the server running? `brood serve` starts it.");
    });
    if (response.headers.get("Content-Type")?.startsWith("text/html")) {
      throw new CliError(`${apiUrl} answered ${response.status} with a page that is not Brood's`, "Check the URL.");
    }
    if (response.status !== 401) return response;
    const remedy = "`sudo brood env` on the server prints a valid one.";
    throw new CliError(`${apiUrl} does not accept the key in ${source}`, remedy);
  };
  return { connection, api: createBroodClient({ url: apiUrl, apiKey, team, fetch: explainingFetch }) };
}

export function listSandboxes(
  { api }: Session,
  query: operations["listSandboxesV2"]["parameters"]["query"] = {},
): Promise<Schemas["ListedSandbox"][]> {
  return allPages((nextToken) =>
    api.GET("/v2/sandboxes", { params: { query: { ...query, order: "asc", nextToken } } })
  );
}

export function listTemplates({ api }: Session): Promise<Omit<Schemas["Template"], "createdBy">[]> {
  return allPages((nextToken) => api.GET("/v2/templates", { params: { query: { nextToken } } }));
}

/** The id of the one sandbox that starts with `prefix`. If none that lives does, one that has lately ended may. */
export async function resolveSandboxId(session: Session, prefix: string): Promise<string> {
  if (!/^[a-z0-9]+$/.test(prefix)) throw new CliError(`"${prefix}" is not a sandbox's id`, "`brood ls` lists them.");
  const { response } = await session.api.GET("/sandboxes/{sandboxID}/termination", sandboxPath(prefix));
  if (response.ok || response.status === 409) return prefix;
  const living = (await listSandboxes(session)).filter(({ sandboxID }) => sandboxID.startsWith(prefix));
  // An older server has no such list.
  const listEnded = async () =>
    (await session.api.GET("/terminations", { params: { query: { idPrefix: prefix } } })).data;
  const matches = living.length > 0 ? living : await listEnded() ?? [];
  return matchPrefix(prefix, matches.map(({ sandboxID }) => sandboxID), "sandbox", "brood ls");
}

export function matchPrefix(prefix: string, ids: string[], kind: string, listCommand: string): string {
  if (ids.includes(prefix)) return prefix;
  const matches = prefix === "" ? [] : ids.filter((id) => id.startsWith(prefix));
  if (matches.length === 1) return matches[0];
  if (matches.length === 0) throw new CliError(`There is no ${kind} "${prefix}"`, `\`${listCommand}\` lists them.`);
  const shown = matches.slice(0, MAX_MATCHES_SHOWN).join(", ") + (matches.length > MAX_MATCHES_SHOWN ? ", ..." : "");
  throw new CliError(`"${prefix}" starts ${matches.length} ids: ${shown}`, "Type more of the one you mean.");
}

export function sandboxPath(sandboxID: string): { params: { path: { sandboxID: string } } } {
  return { params: { path: { sandboxID } } };
}
