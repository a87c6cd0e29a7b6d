/** Finds the server and the key. A key is only ever sent to the URL that it was stored with. */
import { homedir } from "node:os";
import { CliError } from "./errors.ts";
import { readEnvFile } from "./text-files.ts";

export interface Connection {
  apiUrl: string;
  /** Where traffic for sandboxes goes, if clients cannot reach them by host name. */
  sandboxUrl?: string;
  apiKey: string;
  /** Where the key was found, for errors. */
  source: string;
}

type Variables = Record<string, string | undefined>;

export const DEFAULT_DATA_DIR = "/var/lib/brood";

/** The file that `brood auth` writes. */
export function savedLoginPath(env: Variables): string {
  return `${env.XDG_CONFIG_HOME || `${homedir()}/.config`}/brood/client.env`;
}

/** Looks in the environment, then at the saved login, then at the server on this machine. */
export async function findConnection(env: Variables, dataDirFlag?: string): Promise<Connection> {
  const dataDir = dataDirFlag || env.BROOD_DATA_DIR;
  const serverFile = `${dataDir || DEFAULT_DATA_DIR}/client.env`;
  const files = dataDir ? [serverFile] : [savedLoginPath(env), serverFile];
  const apiUrl = !dataDirFlag && env.E2B_API_URL?.trim() ? parseServerUrl(env.E2B_API_URL) : undefined;

  const fromEnvironment = apiUrl && connectionOf(env, "E2B_API_KEY");
  if (fromEnvironment) return fromEnvironment;
  for (const path of files) {
    const connection = connectionOf(await readIfPresent(path), path);
    if (connection && (!apiUrl || connection.apiUrl === apiUrl)) return connection;
  }
  if (apiUrl) throw new CliError(`There is no API key for ${apiUrl}`, `Set E2B_API_KEY, or run: brood auth ${apiUrl}`);
  throw new CliError(
    `Found no Brood server: E2B_API_URL is not set and ${serverFile} does not exist`,
    "Start one with `brood serve`, name its directory with --data-dir, or log in to another with `brood auth URL`.",
  );
}

/** The variables that E2B's SDKs read. */
export function clientVariables({ apiUrl, sandboxUrl, apiKey }: Connection): Record<string, string> {
  return {
    E2B_API_URL: apiUrl,
    ...sandboxUrl && { E2B_SANDBOX_URL: sandboxUrl, E2B_VOLUME_API_URL: apiUrl },
    E2B_API_KEY: apiKey,
  };
}

export function parseServerUrl(text: string): string {
  const url = URL.parse(text.trim());
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    const remedy = "For example: http://127.0.0.1:8080";
    throw new CliError("A server's URL starts with http:// or https:// and holds no password", remedy);
  }
  return `${url.origin}${url.pathname}`.replace(/\/+$/, "");
}

function connectionOf(variables: Variables, source: string): Connection | undefined {
  const read = (name: string) => variables[name]?.trim();
  const [apiUrl, sandboxUrl, apiKey] = ["E2B_API_URL", "E2B_SANDBOX_URL", "E2B_API_KEY"].map(read);
  if (!apiUrl || !apiKey) return undefined;
  if (!/^[!-~]+$/.test(apiKey)) {
    throw new CliError(`The API key in ${source} holds a space or a character that no key has`);
  }
  return { apiUrl: parseServerUrl(apiUrl), sandboxUrl: sandboxUrl && parseServerUrl(sandboxUrl), apiKey, source };
}

async function readIfPresent(path: string): Promise<Variables> {
  try {
    (await Deno.open(path)).close();
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return {};
    if (error instanceof Deno.errors.PermissionDenied) {
      const remedy = "Use sudo, or copy the key into this shell: eval \"$(sudo brood env)\"";
      throw new CliError(`Only root may read ${path}`, remedy);
    }
  }
  return await readEnvFile(path);
}
