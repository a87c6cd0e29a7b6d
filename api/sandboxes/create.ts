import { type Host, type Manifest, parseManifest } from "../../vmm/index.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { Builds } from "../builds/builds.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { toApiError } from "../errors.ts";
import type { Templates } from "../templates/templates.ts";
import type { Peers, Plan } from "./peers.ts";
import { type CreateRequest, hashOfRequest, parseOptions } from "./request.ts";

interface CreateParts {
  templates: Templates;
  builds: Builds;
  peers: Peers;
  host: Host;
  /** Takes the new sandbox's lock, and starts it. */
  launch(plan: Plan, manifest: Manifest): Promise<SandboxRow>;
}

/** Finds what the request names, and launches that. */
export async function createSandbox(parts: CreateParts, request: CreateRequest): Promise<SandboxRow> {
  const { templates, builds, peers, host, launch } = parts;
  const { caller, body, secure, idempotencyKey } = request;
  const { teamId } = caller;
  const options = parseOptions(body);
  const found = "image" in body
    ? await builds.templateOfImage(caller, body)
    : await templates.namesImage(teamId, body.templateID)
    ? await builds.templateOfImage(caller, { image: body.templateID })
    : await templates.resolve(teamId, body.templateID);
  const { template, build: { envdVersion }, snapshotId } = found;
  await peers.prepareToStart(snapshotId);
  const manifest = parseManifest(found.manifest);
  if (template.kind === "template") host.ready.noteCreate(manifest);
  endPhase("lookup");

  const once = { idempotencyKey, requestHash: idempotencyKey && hashOfRequest(request) };
  const source = { templateId: template.id, alias: template.name, snapshotId, envdVersion };
  const plan = { ...options, ...once, ...source, teamId, secure };
  const env = { ...manifest.defaults.env, ...body.envVars };
  const row = await launch(plan, { ...manifest, defaults: { ...manifest.defaults, env } }).catch((error) => {
    if (toApiError(error).code === "damaged") templates.builtIns.reportDamage(found);
    throw error;
  });
  host.cache.use(manifest);
  return row;
}
