/** The files that a Dockerfile's COPY can use: finding them, and getting them to the server. */
import { parseDockerfileAst, PatternMatcher } from "@e2b/dockerfile-utils";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { unwrap } from "../openapi/client.ts";
import { messageOf } from "../vmm/sys/errors.ts";
import { CliError } from "./errors.ts";
import { packTree, type TreeEntry } from "./guest/archive.ts";
import { showProgress } from "./progress.ts";
import type { Session } from "./session.ts";
import { readTextFile } from "./text-files.ts";

/** Bad syntax shows at once. Any other fault is for BuildKit to find. */
export async function readDockerfile(path: string): Promise<string> {
  const text = await readTextFile(path);
  try {
    parseDockerfileAst(text);
    return text;
  } catch (error) {
    throw new CliError(`${path}: ${messageOf(error)}`);
  }
}

/** As in Docker, a file named after the Dockerfile takes the place of the directory's. */
export async function readDockerignore(directory: string, dockerfilePath: string): Promise<string> {
  const path = [`${dockerfilePath}.dockerignore`, join(directory, ".dockerignore")].find((path) => existsSync(path));
  return path ? await readTextFile(path) : "";
}

/** Parents come before their children, in a fixed order. BuildKit applies the same patterns again. */
export async function listContext(directory: string, dockerignore: string): Promise<TreeEntry[]> {
  const ignored = matcherOf(dockerignore);
  async function* walk(parent: string): AsyncGenerator<TreeEntry> {
    const children = await Array.fromAsync(Deno.readDir(join(directory, parent)), ({ name }) => name);
    for (const name of children.sort().map((child) => posix.join(parent, child))) {
      const path = join(directory, name);
      const info = await Deno.lstat(path);
      const isIgnored = ignored.matches(name);
      if (info.isDirectory && (!isIgnored || ignored.mayMatchUnder(name))) {
        yield { path, name, info };
        yield* walk(name);
      } else if (!isIgnored && (info.isFile || info.isSymlink)) yield { path, name, info };
    }
  }
  return await Array.fromAsync(walk("."));
}

/** Returns the hash that names the upload. Files that the server already has are not sent again. */
export async function uploadContext({ api }: Session, templateID: string, entries: TreeEntry[]): Promise<string> {
  const digest = createHash("sha256");
  for await (const chunk of packTree(entries, () => {})) digest.update(chunk);
  const hash = digest.digest("hex");
  const offer = await unwrap(
    api.GET("/templates/{templateID}/files/{hash}", { params: { path: { templateID, hash } } }),
  );
  if (offer.present) return hash;

  const total = entries.reduce((sum, { info }) => sum + (info.isFile ? info.size : 0), 0);
  using progress = showProgress("Uploading", { unit: "bytes", total });
  let sentBytes = 0;
  const body = ReadableStream.from(packTree(entries, (count) => progress.update(sentBytes += count)));
  const response = await fetch(offer.url!, { method: "PUT", body, redirect: "error" });
  if (response.ok) return hash;
  const { message = response.statusText } = await response.json().catch(() => ({}));
  throw new CliError(`Cannot upload the directory: ${message}`, "List what the build does not need in .dockerignore.");
}

function matcherOf(dockerignore: string): PatternMatcher {
  try {
    return new PatternMatcher(dockerignore.split("\n"));
  } catch (error) {
    throw new CliError(`.dockerignore has a malformed pattern: ${messageOf(error)}`);
  }
}
