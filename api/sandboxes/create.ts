import { type Host, layersOf, type Manifest, parseManifest, sizeOf } from "../../vmm/index.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { Builds } from "../builds/builds.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { toApiError } from "../errors.ts";
import { type Extension, requireExtension } from "../extension/extension.ts";
import type { Templates } from "../templates/templates.ts";
import type { Volumes } from "../volumes/volumes.ts";
import { allowedBootArguments } from "./boot-arguments.ts";
import { fitHardware, wantedSize } from "./hardware.ts";
import { planMounts, sharedMountsOf } from "./mounts.ts";
import { policyOf } from "./network.ts";
import type { Peers, Plan } from "./peers.ts";
import { type CreateRequest, hashOfRequest, type Lifetimes, parseOptions } from "./request.ts";

interface CreateParts {
  templates: Templates;
  builds: Builds;
  volumes: Volumes;
  extension?: Extension;
  bootArgumentPrefixes: readonly string[];
  lifetimes: Lifetimes;
  peers: Peers;
  host: Host;
  /** Takes the new sandbox's lock, and starts it. */
  launch(plan: Plan, manifest: Manifest): Promise<SandboxRow>;
}

/** Finds what the request names, and launches that. */
export async function createSandbox(parts: CreateParts, request: CreateRequest): Promise<SandboxRow> {
  const { templates, builds, peers, host, extension, launch } = parts;
  const { caller, body, secure, idempotencyKey } = request;
  const { teamId } = caller;
  const options = parseOptions(body, parts.lifetimes);
  await host.checkEgress(policyOf(options.network));
  if (Object.keys(body.customExtensionParams ?? {}).length > 0) requireExtension(extension);
  const found = "image" in body
    ? await builds.templateOfImage(caller, body)
    : await templates.namesImage(teamId, body.templateID)
    ? await builds.templateOfImage(caller, { image: body.templateID })
    : await templates.resolve(teamId, body.templateID);
  const { template, build: { id: buildId, envdVersion, sourceSandboxId }, snapshotId } = found;
  await peers.prepareToStart(snapshotId);
  const saved = parseManifest(found.manifest);
  const kernelArguments = allowedBootArguments(body.extraBootArgs ?? "", parts.bootArgumentPrefixes);
  // Only a boot takes kernel arguments, and an extension may have some for a cold start.
  const mustBoot = "image" in body && (kernelArguments.length > 0 || extension !== undefined);
  using hold = host.layers.hold();
  const original = mustBoot ? { ...saved, memory: undefined } : saved;
  const { volumeMounts, drives } = await planMounts(parts, caller, body, original, hold);
  // An image's template is made at the sizes that were asked for.
  const diskBytes = body.diskSizeMB && !("image" in body) ? body.diskSizeMB * 2 ** 20 : saved.disk.sizeBytes;
  const hardware = { size: wantedSize(sizeOf(saved), body), diskBytes, drives };
  host.admission.checkShape(hardware.size);
  const { manifest: fitted, start } = await fitHardware(builds, { teamId, found, manifest: original }, hardware, hold);
  const isTemplate = template.kind === "template";
  const mounted = isTemplate ? host.mounted.find(fitted, sharedMountsOf(volumeMounts)) : undefined;
  const manifest = mounted ?? fitted;
  hold.add(layersOf(manifest));
  if (isTemplate && !start.hasNewDrives && !start.size) host.ready.noteCreate(manifest);
  endPhase("lookup");

  const once = { idempotencyKey, requestHash: idempotencyKey && hashOfRequest(request) };
  const source = { templateId: template.id, alias: template.name, snapshotId, buildId, envdVersion };
  const sourceId = template.teamId === teamId ? sourceSandboxId : null;
  const extensionParams = body.customExtensionParams ?? saved.extensionParams;
  const plan = {
    ...options,
    ...once,
    ...source,
    sourceId,
    teamId,
    secure,
    volumeMounts,
    extensionParams,
    start: { ...start, kernelArguments, hasSameVolumes: mounted !== undefined },
  };
  const env = { ...manifest.defaults.env, ...body.envVars };
  const row = await launch(plan, { ...manifest, defaults: { ...manifest.defaults, env } }).catch((error) => {
    if (toApiError(error).code !== "damaged") throw error;
    if (mounted) host.mounted.forget(mounted);
    else templates.builtIns.reportDamage(found);
    throw error;
  });
  host.cache.use(manifest);
  return row;
}
