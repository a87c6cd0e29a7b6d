import { and, arrayContains, count, desc, eq, inArray, max, or, type SQL, sql } from "drizzle-orm";
import type { Database } from "../db/database.ts";
import {
  type BuildRow,
  buildRuns,
  builds,
  sandboxes,
  snapshots,
  type TemplateRow,
  templates,
  templateTags,
} from "../db/schema/index.ts";
import { type Page, Pager, type PageRequest } from "../paging.ts";
import { isTagged, matchesRef, type TaggedSnapshot } from "./catalogue.ts";
import { BUILT_IN_TEAM, DEFAULT_TAG, parseRef } from "./names.ts";

export interface TemplateSummary {
  template: TemplateRow;
  /** The newest in service, or failing that the newest. */
  build?: BuildRow;
  buildCount: number;
  /** By the team that asks. What others have done with a shared template is not for it to see. */
  spawnCount: number;
  lastSpawnedAt?: Date | null;
}

export type BuildQuery = PageRequest & { statuses?: BuildRow["status"][]; tags?: string[] };

export type ListedSnapshot = TaggedSnapshot & { build: BuildRow; uploadedAt: Date | null };

/** The catalogue's lists. */
export class TemplateQueries {
  constructor(private readonly db: Database) {}

  async all(teamId: string): Promise<TemplateSummary[]> {
    const rows = await this.db.select().from(templates).where(listedFor(teamId)).orderBy(templates.createdAt);
    return this.summarize(teamId, rows);
  }

  async page(teamId: string, query: PageRequest): Promise<Page<TemplateSummary>> {
    const pager = new Pager(query, templates.createdAt, templates.id);
    const rows = await this.db.select().from(templates).where(and(listedFor(teamId), pager.where))
      .orderBy(...pager.orderBy).limit(pager.limit);
    const page = pager.page(rows, (row) => [row.createdAt, row.id]);
    return { ...page, items: await this.summarize(teamId, page.items) };
  }

  /** An empty filter keeps all. */
  async builds({ id }: TemplateRow, query: BuildQuery): Promise<Page<BuildRow>> {
    const { statuses = [], tags = [] } = query;
    const pager = new Pager(query, builds.createdAt, builds.id);
    const rows = await this.db.select().from(builds).where(and(
      eq(builds.templateId, id),
      statuses.length > 0 ? inArray(builds.status, statuses) : undefined,
      tags.length > 0 ? isTagged(this.db, tags) : undefined,
      pager.where,
    ))
      .orderBy(...pager.orderBy).limit(pager.limit);
    return pager.page(rows, (row) => [row.createdAt, row.id]);
  }

  /** The newest build that has the default tag or has asked for it, in any state. */
  async newestDefaultBuild({ id }: TemplateRow): Promise<BuildRow | undefined> {
    const isDefault = or(arrayContains(buildRuns.tags, [DEFAULT_TAG]), isTagged(this.db, [DEFAULT_TAG]));
    const [found] = await this.db.select({ build: builds }).from(builds)
      .leftJoin(buildRuns, eq(buildRuns.buildId, builds.id))
      .where(and(eq(builds.templateId, id), isDefault)).orderBy(desc(builds.createdAt)).limit(1);
    return found?.build;
  }

  tags({ id }: TemplateRow): Promise<typeof templateTags.$inferSelect[]> {
    return this.db.select().from(templateTags).where(eq(templateTags.templateId, id)).orderBy(templateTags.tag);
  }

  async snapshots(
    teamId: string,
    query: PageRequest & { name?: string; sandboxID?: string; sandboxIds?: string[] },
  ): Promise<Page<ListedSnapshot>> {
    const ref = query.name ? parseRef(query.name) : undefined;
    const pager = new Pager(query, builds.createdAt, sql`(${templates.id} || ${templateTags.tag})`);
    const found = await this.db
      .select({ template: templates, tag: templateTags.tag, build: builds, uploadedAt: snapshots.uploadedAt })
      .from(templates)
      .innerJoin(templateTags, eq(templateTags.templateId, templates.id))
      .innerJoin(builds, eq(builds.id, templateTags.buildId))
      .innerJoin(snapshots, eq(snapshots.id, builds.snapshotId))
      .where(and(
        eq(templates.teamId, teamId),
        eq(templates.kind, "snapshot"),
        query.sandboxID ? eq(builds.sourceSandboxId, query.sandboxID) : undefined,
        query.sandboxIds && inArray(builds.sourceSandboxId, query.sandboxIds),
        ref && matchesRef(teamId, ref),
        ref?.tag ? eq(templateTags.tag, ref.tag) : undefined,
        pager.where,
      ))
      .orderBy(...pager.orderBy).limit(pager.limit);
    return pager.page(found, ({ template, tag, build }) => [build.createdAt, template.id + tag]);
  }

  async summarize(teamId: string, rows: TemplateRow[]): Promise<TemplateSummary[]> {
    const ids = rows.map(({ id }) => id);
    const buildCount = sql`count(*) over (partition by ${builds.templateId})`.mapWith(Number);
    const [latest, spawns] = await Promise.all([
      this.db.selectDistinctOn([builds.templateId], { build: builds, buildCount })
        .from(builds).where(inArray(builds.templateId, ids))
        .orderBy(builds.templateId, desc(isTagged(this.db)), desc(builds.createdAt)),
      this.db.select({ id: sandboxes.templateId, count: count(), last: max(sandboxes.startedAt) }).from(sandboxes)
        .where(and(inArray(sandboxes.templateId, ids), eq(sandboxes.teamId, teamId))).groupBy(sandboxes.templateId),
    ]);
    const buildsById = new Map(latest.map((entry) => [entry.build.templateId, entry]));
    const spawnsById = new Map(spawns.map((entry) => [entry.id, entry]));
    return rows.map((template) => {
      const [spawned, past] = [spawnsById.get(template.id), template.teamId === teamId ? template : undefined];
      return {
        template,
        ...buildsById.get(template.id) ?? { buildCount: 0 },
        spawnCount: (spawned?.count ?? 0) + (past?.pastSpawnCount ?? 0),
        lastSpawnedAt: spawned?.last ?? past?.pastSpawnedAt,
      };
    });
  }
}

function listedFor(teamId: string): SQL | undefined {
  return and(inArray(templates.teamId, [teamId, BUILT_IN_TEAM]), eq(templates.kind, "template"));
}
