/** Templates as the API shows them. */
import { and, count, desc, eq, inArray, isNotNull, max, sql } from "drizzle-orm";
import { ENVD_VERSION } from "../../envd/wire.ts";
import type { Schemas } from "../../openapi/client.ts";
import type { Database } from "../db/database.ts";
import { type BuildRow, builds, sandboxes, type TemplateRow } from "../db/schema/index.ts";

/** Stands for the build of a template that has none yet. */
const NO_BUILD = {
  id: "00000000-0000-0000-0000-000000000000",
  status: "waiting",
  cpuCount: 0,
  memoryMb: 0,
  diskSizeMb: 0,
} as const;

export function namesOf({ name }: TemplateRow): string[] {
  return name ? [name] : [];
}

export async function templateViews(db: Database, teamId: string, rows: TemplateRow[]): Promise<Schemas["Template"][]> {
  const ids = rows.map(({ id }) => id);
  const [latest, spawns] = await Promise.all([
    // The newest build in service, or failing that the newest.
    db.selectDistinctOn([builds.templateId], {
      build: builds,
      count: sql`count(*) over (partition by ${builds.templateId})`.mapWith(Number),
    })
      .from(builds).where(inArray(builds.templateId, ids))
      .orderBy(builds.templateId, desc(isNotNull(builds.snapshotId)), desc(builds.createdAt)),
    db.select({ templateId: sandboxes.templateId, count: count(), last: max(sandboxes.startedAt) }).from(sandboxes)
      .where(and(inArray(sandboxes.templateId, ids), eq(sandboxes.teamId, teamId))).groupBy(sandboxes.templateId),
  ]);
  const buildsById = new Map(latest.map((entry) => [entry.build.templateId, entry]));
  const spawnsById = new Map(spawns.map((entry) => [entry.templateId, entry]));

  return rows.map((row) => {
    const { build = NO_BUILD, count: buildCount = 0 } = buildsById.get(row.id) ?? {};
    const spawned = spawnsById.get(row.id);
    // What other teams have done with a shared template is not for this one to see.
    const past = row.teamId === teamId ? row : undefined;
    return {
      templateID: row.id,
      buildID: build.id,
      buildStatus: build.status,
      names: namesOf(row),
      aliases: namesOf(row),
      public: row.public,
      cpuCount: build.cpuCount,
      memoryMB: build.memoryMb,
      diskSizeMB: build.diskSizeMb,
      envdVersion: ENVD_VERSION,
      createdAt: row.createdAt.toISOString(),
      updatedAt: row.updatedAt.toISOString(),
      createdBy: null,
      lastSpawnedAt: (spawned?.last ?? past?.pastSpawnedAt)?.toISOString() ?? null,
      spawnCount: (spawned?.count ?? 0) + (past?.pastSpawnCount ?? 0),
      buildCount,
    };
  });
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
    diskSizeMB: build.diskSizeMb,
    envdVersion: ENVD_VERSION,
  };
}
