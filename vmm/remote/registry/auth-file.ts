/** The file that `docker login` or `podman login` writes, or that of a Kubernetes pull secret. */
import { Buffer } from "node:buffer";
import { z } from "zod";
import { parseDocument } from "../../sys/json.ts";
import { run } from "../../sys/run.ts";
import { canonicalRegistry } from "./reference.ts";

export interface Credentials {
  username: string;
  password: string;
  /** An OAuth refresh token, which a token server takes in place of the password. */
  identityToken?: string;
}

const HELPER_TIMEOUT_MS = 30_000;
/** A login through the browser keeps these beside the password. No registry takes them. */
const DOCKERS_OWN_KEY = /\/v1\/(access|refresh)-token$/;

const text = z.string().default("");
const helperName = z.string().regex(/^[\w.-]*$/);
const AuthFile = z.object({
  auths: z.record(z.string(), z.object({ auth: text, username: text, password: text, identitytoken: text })).nullish(),
  credHelpers: z.record(z.string(), helperName).nullish(),
  credsStore: helperName.nullish(),
});
const HelperAnswer = z.object({ Username: z.string(), Secret: z.string() });

export async function readAuthFile(path: string): Promise<z.infer<typeof AuthFile>> {
  return parseDocument(AuthFile, await Deno.readFile(path), path);
}

/** Reads the file each time, since passwords expire and are renewed. */
export async function lookUpCredentials(
  path: string,
  host: string,
  repository: string,
): Promise<Credentials | undefined> {
  const { auths, credHelpers, credsStore } = await readAuthFile(path);
  const name = `${canonicalRegistry(host)}/${repository}/`;
  const helper = closestEntry(credHelpers ?? {}, name);
  if (helper?.value) return await askHelper(helper.value, helper.key);
  const entry = closestEntry(auths ?? {}, name);
  if (!entry) return undefined;

  const { auth, identitytoken } = entry.value;
  const decoded = /^([^:]*):(.*)$/s.exec(Buffer.from(auth, "base64").toString());
  const [, username = entry.value.username, password = entry.value.password] = decoded ?? [];
  if (username || identitytoken) return { username, password, identityToken: identitytoken || undefined };
  // A login whose secret is in a store leaves an empty entry.
  return credsStore ? await askHelper(credsStore, entry.key) : undefined;
}

function closestEntry<T>(entries: Record<string, T>, name: string): { key: string; value: T } | undefined {
  const matching = Object.keys(entries).filter((key) => !DOCKERS_OWN_KEY.test(key) && name.startsWith(scopeOf(key)));
  const key = matching.toSorted((a, b) => scopeOf(b).length - scopeOf(a).length).at(0);
  return key === undefined ? undefined : { key, value: entries[key] };
}

/** What the names that a key serves start with. A URL stands for its host, and podman's keys may name a namespace. */
function scopeOf(key: string): string {
  const [host = "", ...path] = key.replace(/^https?:\/\/([^/]*).*|\/v[12]\/$/, "$1").split("/").filter(Boolean);
  return `${[canonicalRegistry(host), ...path].join("/")}/`;
}

async function askHelper(name: string, server: string): Promise<Credentials> {
  const program = `docker-credential-${name}`;
  const output = await run([program, "get"], { input: server, signal: AbortSignal.timeout(HELPER_TIMEOUT_MS) });
  const { Username, Secret } = parseDocument(HelperAnswer, Buffer.from(output), `The answer of ${program}`);
  return Username === "<token>"
    ? { username: "", password: "", identityToken: Secret }
    : { username: Username, password: Secret };
}
