import { Buffer } from "node:buffer";
import { z } from "zod";
import type { Credentials } from "../../remote/registry/session.ts";
import { parseRegistryUrl } from "../../sys/registry-url.ts";
import { parseDocument } from "../image.ts";
import { canonicalRegistry } from "../reference.ts";

const AuthFile = z.object({ auths: z.record(z.string(), z.object({ auth: z.string().optional() })) });

/** Reads the file that `docker login` writes, or that of a Kubernetes pull secret. */
export async function readAuthFile(path: string): Promise<Map<string, Credentials>> {
  const { auths } = parseDocument(AuthFile, await Deno.readFile(path), path);
  const byHost = new Map<string, Credentials>();
  for (const [registry, { auth }] of Object.entries(auths)) {
    const [, username, password] = /^([^:]*):(.*)$/s.exec(Buffer.from(auth ?? "", "base64").toString()) ?? [];
    if (username) byHost.set(canonicalRegistry(parseRegistryUrl(registry).host), { username, password });
  }
  return byHost;
}
