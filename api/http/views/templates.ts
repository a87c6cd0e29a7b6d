/** Templates as the API shows them. */
import type { Schemas } from "../../../openapi/client.ts";
import { ENVD_VERSION } from "../../../vmm/index.ts";
import type { BuildRow, TemplateRow } from "../../db/schema/index.ts";
import { BUILT_IN_TEAM } from "../../templates/names.ts";
import type { TemplateSummary } from "../../templates/queries.ts";

/** Stands for the build of a template that has none yet. */
const NO_BUILD = {
  id: "00000000-0000-0000-0000-000000000000",
  status: "waiting",
  cpuCount: 0,
  memoryMb: 0,
  maxCpuCount: null,
  maxMemoryMb: null,
  diskSizeMb: 0,
  envdVersion: ENVD_VERSION,
} as const;

export function namesOf({ name }: TemplateRow): string[] {
  return name ? [name] : [];
}

export function templateView(summary: TemplateSummary): Schemas["Template"] {
  const { template, build = NO_BUILD, buildCount, spawnCount, lastSpawnedAt } = summary;
  return {
    templateID: template.id,
    buildID: build.id,
    buildStatus: build.status,
    names: namesOf(template),
    aliases: namesOf(template),
    public: template.public,
    isDefault: template.teamId === BUILT_IN_TEAM,
    cpuCount: build.cpuCount,
    memoryMB: build.memoryMb,
    maxCpuCount: build.maxCpuCount ?? undefined,
    maxMemoryMB: build.maxMemoryMb ?? undefined,
    diskSizeMB: build.diskSizeMb,
    envdVersion: build.envdVersion,
    createdAt: template.createdAt.toISOString(),
    updatedAt: template.updatedAt.toISOString(),
    createdBy: null,
    lastSpawnedAt: lastSpawnedAt?.toISOString() ?? null,
    spawnCount,
    buildCount,
  };
}

export function buildView(build: BuildRow): Schemas["TemplateBuild"] {
  return {
    buildID: build.id,
    status: build.status,
    createdAt: build.createdAt.toISOString(),
    updatedAt: build.updatedAt.toISOString(),
    finishedAt: build.finishedAt?.toISOString(),
    cpuCount: build.cpuCount,
    memoryMB: build.memoryMb,
    maxCpuCount: build.maxCpuCount ?? undefined,
    maxMemoryMB: build.maxMemoryMb ?? undefined,
    diskSizeMB: build.diskSizeMb,
    envdVersion: build.envdVersion,
  };
}
