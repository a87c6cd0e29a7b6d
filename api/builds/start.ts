/** The two requests by which a client gets a build going. */
import { DEFAULT_DISK_BYTES, isSameShape, type Shape, whyCannotGrowTo } from "../../vmm/index.ts";
import type { Database } from "../db/database.ts";
import type { BuildRow, TemplateRow } from "../db/schema/index.ts";
import { invalid } from "../errors.ts";
import type { Caller } from "../teams/teams.ts";
import { ensureTemplate } from "../templates/catalogue.ts";
import { checkTag, DEFAULT_TAG, parseNewRef } from "../templates/names.ts";
import { baseOfDockerfile, baseOfImage, baseOfTemplate } from "./base.ts";
import type { DockerfileRequest } from "./buildkit.ts";
import { cacheKey } from "./cache.ts";
import { settingsOfStage } from "./dockerfile.ts";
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
  maxCpuCount?: number;
  maxMemoryMB?: number;
  minFreeDiskMb?: number;
}

export interface BuildRecipe {
  fromImage?: string;
  fromImageRegistry?: RegistryLogin;
  fromTemplate?: string;
  fromDockerfile?: DockerfileRequest;
  diskSizeMB?: number;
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
  const size = { vcpus, memoryMiB };
  const largest = { vcpus: request.maxCpuCount ?? vcpus, memoryMiB: request.maxMemoryMB ?? memoryMiB };
  const obstacle = whyCannotGrowTo(size, largest);
  if (obstacle) {
    throw invalid(`maxCpuCount or maxMemoryMB does not suit ${vcpus} vCPUs and ${memoryMiB} MiB: ${obstacle}`);
  }
  return db.transaction(async (tx) => {
    const template = await ensureTemplate(tx, { teamId, name, kind: "template" });
    const wishes = { tags, minFreeDiskMb: request.minFreeDiskMb };
    return {
      template,
      tags,
      buildId: await insertWaitingBuild(
        tx,
        template.id,
        size,
        wishes,
        isSameShape(size, largest) ? undefined : largest,
      ),
    };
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
    ...await chooseBase(parts, caller, build, request, minFreeDiskMb),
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
  { cpuCount: vcpus, memoryMb: memoryMiB }: BuildRow,
  { fromImage, fromImageRegistry, fromTemplate, fromDockerfile, diskSizeMB, force }: BuildRecipe,
  minFreeDiskMb: number,
): Promise<Pick<BuildPlan, "base" | "provision" | "completion">> {
  if ([fromImage, fromTemplate, fromDockerfile].filter(Boolean).length !== 1) {
    throw invalid("Give either fromImage or fromTemplate, or else fromDockerfile");
  }
  const [provision, completion] = [{ command: addDefaultUser() }, { command: openToDefaultUser() }];
  if (fromTemplate) {
    if (diskSizeMB) throw invalid("A build from a template keeps the size of its disk, so it takes no diskSizeMB");
    const parent = await parts.templates.resolve(caller.teamId, fromTemplate);
    return { base: (job) => baseOfTemplate(job, parent), completion };
  }
  const diskBytes = diskSizeMB ? diskSizeMB * 2 ** 20 : diskBytesWithRoomFor(minFreeDiskMb);
  if (fromDockerfile) {
    const settings = settingsOfStage(fromDockerfile.dockerfile, fromDockerfile.target);
    const options = { shape: { vcpus, memoryMiB }, force: !!force, diskBytes };
    return { base: (job) => baseOfDockerfile(job, fromDockerfile, settings, options), provision };
  }
  const source = imageSource(parts.registries, caller, fromImage!, fromImageRegistry);
  return { base: (job) => baseOfImage(job, source, { user: parts.imageUser, diskBytes }), provision, completion };
}

/** Disks grow in large steps, since only those of one size share layers. Half a step is left for the content. */
function diskBytesWithRoomFor(freeMiB: number): number | undefined {
  const extraSteps = Math.ceil(freeMiB * 2 ** 20 / DEFAULT_DISK_BYTES - 0.5);
  return extraSteps > 0 ? (1 + extraSteps) * DEFAULT_DISK_BYTES : undefined;
}
