/** The two requests by which a client gets a build going. */
import { DEFAULT_DISK_BYTES, type Shape } from "../../vmm/index.ts";
import type { Database } from "../db/database.ts";
import type { TemplateRow } from "../db/schema/index.ts";
import { invalid } from "../errors.ts";
import type { Caller } from "../teams/teams.ts";
import { ensureTemplate } from "../templates/catalogue.ts";
import { checkTag, DEFAULT_TAG, parseNewRef } from "../templates/names.ts";
import { baseOfImage, baseOfTemplate } from "./base.ts";
import { cacheKey } from "./cache.ts";
import { addDefaultUser, openToDefaultUser } from "./guest-scripts.ts";
import { imageSource, type RegistryLogin } from "./image-source.ts";
import type { BuildParts } from "./job.ts";
import { type BuildRecord, insertWaitingBuild, markBuilding } from "./records.ts";
import { type BuildPlan, runBuild } from "./run.ts";
import { parseSteps, type StepRequest } from "./steps.ts";

/** What E2B's SDKs ask for. */
export const DEFAULT_SHAPE: Shape = { vcpus: 2, memoryMiB: 1024 };

export interface BuildRequest {
  name?: string;
  alias?: string;
  tags?: string[];
  cpuCount?: number;
  memoryMB?: number;
  minFreeDiskMb?: number;
}

export interface BuildRecipe {
  fromImage?: string;
  fromImageRegistry?: RegistryLogin;
  fromTemplate?: string;
  steps?: StepRequest[];
  startCmd?: string;
  readyCmd?: string;
  force?: boolean | null;
}

export function requestBuild(
  db: Database,
  teamId: string,
  request: BuildRequest,
): Promise<{ template: TemplateRow; buildId: string; tags: string[] }> {
  const { name, tag } = parseNewRef(request.name ?? request.alias ?? "", teamId);
  const named = [...new Set([...tag ? [tag] : [], ...request.tags ?? []])].map(checkTag);
  const tags = named.length > 0 ? named : [DEFAULT_TAG];
  const { cpuCount: vcpus = DEFAULT_SHAPE.vcpus, memoryMB: memoryMiB = DEFAULT_SHAPE.memoryMiB } = request;
  return db.transaction(async (tx) => {
    const template = await ensureTemplate(tx, { teamId, name, kind: "template" });
    const wishes = { tags, minFreeDiskMb: request.minFreeDiskMb };
    return { template, tags, buildId: await insertWaitingBuild(tx, template.id, { vcpus, memoryMiB }, wishes) };
  });
}

/** Returns once the build is under way. */
export async function startBuild(
  parts: BuildParts,
  caller: Caller,
  { build, run }: BuildRecord,
  request: BuildRecipe,
): Promise<void> {
  const { db, queue, nodeId } = parts;
  const { teamId } = caller;
  const minFreeDiskMb = run?.minFreeDiskMb ?? 0;
  const plan: BuildPlan = {
    teamId,
    build,
    steps: parseSteps(request.steps ?? []),
    ...await chooseBase(parts, caller, request, minFreeDiskMb),
    startCommand: request.startCmd || undefined,
    readyCommand: request.readyCmd || undefined,
    minFreeDiskMb,
    force: request.force ?? false,
    workId: cacheKey(build.templateId, request),
  };
  queue.assertRoomFor(teamId);
  await db.transaction((tx) => markBuilding(tx, build.id, nodeId));
  runBuild(parts, plan);
}

async function chooseBase(
  parts: BuildParts,
  caller: Caller,
  { fromImage, fromImageRegistry, fromTemplate }: BuildRecipe,
  minFreeDiskMb: number,
): Promise<Pick<BuildPlan, "base" | "provision" | "completion">> {
  const completion = { command: openToDefaultUser() };
  if (fromTemplate && !fromImage) {
    const parent = await parts.templates.resolve(caller.teamId, fromTemplate);
    return { base: (job) => baseOfTemplate(job, parent), completion };
  }
  if (fromTemplate || !fromImage) throw invalid("Give either fromImage or fromTemplate");
  const source = imageSource(parts.registries, caller, fromImage, fromImageRegistry);
  // Disks grow in large steps, since only those of one size share layers. Half a step is left for the content.
  const extraSteps = Math.ceil(minFreeDiskMb * 2 ** 20 / DEFAULT_DISK_BYTES - 0.5);
  const diskBytes = extraSteps > 0 ? (1 + extraSteps) * DEFAULT_DISK_BYTES : undefined;
  const provision = { command: addDefaultUser() };
  return { base: (job) => baseOfImage(job, source, { user: "user", diskBytes }), provision, completion };
}
