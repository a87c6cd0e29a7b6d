/** The rows of templates and tags. Builds use these too, within transactions of their own. */
import { and, desc, eq, exists, inArray, isNotNull, lt, not, or, type Placeholder, type SQL, sql } from "drizzle-orm";
import { z } from "zod";
import { ENVD_VERSION, type Manifest } from "../../vmm/index.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import type { Database } from "../db/database.ts";
import { prepared } from "../db/prepared.ts";
import {
  type BuildRow,
  buildRuns,
  builds,
  type SandboxRow,
  type SnapshotRow,
  snapshots,
  type TemplateRow,
  templates,
  templateTags,
} from "../db/schema/index.ts";
import { ApiError, notFound } from "../errors.ts";
import { BUILT_IN_TEAM, DEFAULT_TAG, type TemplateRef } from "./names.ts";

/** A tagged build, ready to be started. */
export interface TaggedBuild {
  template: TemplateRow;
  build: BuildRow;
  snapshotId: string;
  manifest: Manifest;
}

export interface TaggedSnapshot {
  template: TemplateRow;
  tag: string;
}

/** A client that has read a tag's build id may still be about to start that build when another takes the tag. */
const REPLACED_BUILD_LIFE = "1 hour";

type Text = string | Placeholder;

export function matchesRef(teamId: string, ref: TemplateRef): SQL | undefined {
  return matchesName(teamId, ref.name, ownersOf(teamId, ref));
}

/** A bare name never matches another team's template, or publishing one could capture everyone's requests. */
function ownersOf(teamId: string, { team }: TemplateRef): string[] {
  return team ? [team] : [teamId, BUILT_IN_TEAM];
}

function matchesName(teamId: Text, name: Text, owners: Text[]): SQL | undefined {
  const named = and(eq(templates.name, name), inArray(templates.teamId, owners));
  return and(or(eq(templates.teamId, teamId), templates.public), or(eq(templates.id, name), named));
}

/** An id beats a name, and the team's own template beats a built-in one. */
function precedence(teamId: Text, name: Text): SQL[] {
  return [desc(eq(templates.id, name)), desc(eq(templates.teamId, teamId))];
}

export async function findTemplate(db: Database, teamId: string, ref: TemplateRef): Promise<TemplateRow | undefined> {
  const matches = db.select().from(templates).where(matchesRef(teamId, ref));
  return (await matches.orderBy(...precedence(teamId, ref.name)))[0];
}

const TAGGED_BUILD = { template: templates, build: builds, snapshotId: snapshots.id, manifest: snapshots.manifest };

const taggedBuild = prepared((db) => {
  const [teamId, name, owner, otherOwner, tag, otherTag] = ["teamId", "name", "owner", "otherOwner", "tag", "otherTag"]
    .map((name) => sql.placeholder(name));
  return db.select(TAGGED_BUILD)
    .from(templates)
    .innerJoin(templateTags, eq(templateTags.templateId, templates.id))
    .innerJoin(builds, eq(builds.id, templateTags.buildId))
    .innerJoin(snapshots, eq(snapshots.id, builds.snapshotId))
    .where(and(matchesName(teamId, name, [owner, otherOwner]), inArray(templateTags.tag, [tag, otherTag])))
    .orderBy(...precedence(teamId, name), desc(eq(templateTags.tag, tag)))
    .prepare("taggedBuild");
});

/** The build under the first of the tags that exists. A build's id works as a tag. */
export async function findTaggedBuild(
  db: Database,
  teamId: string,
  ref: TemplateRef,
  [tag, otherTag = tag]: [string, string?],
): Promise<TaggedBuild | undefined> {
  const [owner, otherOwner = owner] = ownersOf(teamId, ref);
  const [found] = await taggedBuild(db).execute({ teamId, name: ref.name, owner, otherOwner, tag, otherTag });
  if (found || !z.guid().safeParse(tag).success) return found;
  const isOffered = or(eq(templates.teamId, teamId), isTagged(db));
  return (await db.select(TAGGED_BUILD).from(templates)
    .innerJoin(builds, eq(builds.templateId, templates.id))
    .innerJoin(snapshots, eq(snapshots.id, builds.snapshotId))
    .where(and(matchesRef(teamId, ref), eq(builds.id, tag), isOffered)))[0];
}

/** A condition on `builds`: that a tag, or one of the given tags, points at it. */
export function isTagged(db: Database, tags?: string[]): SQL {
  const pointing = and(eq(templateTags.buildId, builds.id), tags && inArray(templateTags.tag, tags));
  return exists(db.select().from(templateTags).where(pointing));
}

/** Finds or makes the team's template of that name. Without a name it is always a new one. */
export async function ensureTemplate(
  db: Database,
  values: Pick<TemplateRow, "teamId" | "name" | "kind"> & { public?: boolean },
): Promise<TemplateRow> {
  const [template] = await db.insert(templates).values({ ...values, id: randomId() })
    .onConflictDoUpdate({ target: [templates.name, templates.teamId], set: { updatedAt: new Date() } }).returning();
  // Else the one would take over the other's tags, and so delete its files.
  if (template.kind === values.kind) return template;
  throw new ApiError("conflict", `A ${template.kind} is already named ${JSON.stringify(template.name)}`);
}

/** Records a manifest whose layers are synced. Refer to the row in the same transaction, or it is collected. */
export async function insertSnapshot(tx: Database, nodeId: string, manifest: Manifest): Promise<string> {
  const id = randomId();
  await tx.insert(snapshots).values({ id, manifest, nodeId });
  return id;
}

type Sizes = Pick<BuildRow, "cpuCount" | "memoryMb" | "maxCpuCount" | "maxMemoryMb" | "diskSizeMb">;

/** Of a manifest, or of a VM's record. */
export function sizesOf(
  { shape, size, disk }: Pick<Manifest, "shape" | "size"> & { disk: { sizeBytes: number } },
): Sizes {
  const { vcpus: cpuCount, memoryMiB: memoryMb } = size ?? shape;
  const maxima = { maxCpuCount: size ? shape.vcpus : null, maxMemoryMb: size ? shape.memoryMiB : null };
  return { cpuCount, memoryMb, ...maxima, diskSizeMb: Math.round(disk.sizeBytes / 2 ** 20) };
}

/** Gives a name, or only an id, to a state of the sandbox. Call it in a transaction. */
export async function publishSnapshot(
  tx: Database,
  { id: sourceSandboxId, teamId, envdVersion }: SandboxRow,
  ref: TemplateRef | undefined,
  { id: snapshotId, manifest }: Pick<SnapshotRow, "id" | "manifest">,
): Promise<TaggedSnapshot> {
  const template = await ensureTemplate(tx, { teamId, name: ref?.name ?? null, kind: "snapshot" });
  const tag = ref?.tag ?? DEFAULT_TAG;
  await publishBuild(tx, { templateId: template.id, snapshotId, sourceSandboxId, envdVersion }, manifest, [tag]);
  return { template, tag };
}

/** Adds a finished build to a template, and moves the tags to it. Call it in a transaction. */
export async function publishBuild(
  tx: Database,
  build: Pick<BuildRow, "templateId" | "snapshotId"> & Partial<BuildRow>,
  manifest: Manifest,
  tags: readonly string[],
): Promise<void> {
  const values = {
    envdVersion: ENVD_VERSION,
    ...build,
    ...sizesOf(manifest),
    status: "ready",
    finishedAt: new Date(),
  } as const;
  const [{ id }] = await tx.insert(builds).values(values).returning({ id: builds.id });
  await assignTags(tx, build.templateId, id, tags);
}

/** Points tags at a ready build. Call it in a transaction. */
export async function assignTags(
  tx: Database,
  templateId: string,
  buildId: string,
  tags: readonly string[],
): Promise<void> {
  await touch(tx, templateId);
  // Dates the change for the builds that lose a tag, and keeps this one from expiring meanwhile.
  const affected = or(eq(builds.id, buildId), isTagged(tx, [...tags]));
  const kept = await tx.update(builds).set({ updatedAt: new Date() })
    .where(and(eq(builds.templateId, templateId), isNotNull(builds.snapshotId), affected)).returning({ id: builds.id });
  if (!kept.some(({ id }) => id === buildId)) {
    throw new ApiError("conflict", "The build has just been replaced or deleted");
  }
  const rows = [...new Set(tags)].map((tag) => ({ templateId, tag, buildId }));
  const target = [templateTags.templateId, templateTags.tag];
  if (rows.length > 0) {
    await tx.insert(templateTags).values(rows).onConflictDoUpdate({ target, set: { buildId, createdAt: sql`now()` } });
  }
  // Those that were run step by step are left to `expireReplacedBuilds`.
  const wasRun = exists(tx.select().from(buildRuns).where(eq(buildRuns.buildId, builds.id)));
  await releaseUntagged(tx, and(eq(builds.templateId, templateId), not(wasRun)));
}

/** Returns how many of the tags there were. Call it in a transaction. */
export async function removeTags(tx: Database, templateId: string, tags: readonly string[]): Promise<number> {
  await touch(tx, templateId);
  const removed = await tx.delete(templateTags)
    .where(and(eq(templateTags.templateId, templateId), inArray(templateTags.tag, tags))).returning();
  await releaseUntagged(tx, eq(builds.templateId, templateId));
  return removed.length;
}

/** Also locks the row, so that changes to one template's tags take turns. */
async function touch(tx: Database, templateId: string): Promise<void> {
  const touched = await tx.update(templates).set({ updatedAt: new Date() }).where(eq(templates.id, templateId))
    .returning();
  if (touched.length === 0) throw notFound("The template", templateId);
}

export function expireReplacedBuilds(db: Database): Promise<void> {
  return releaseUntagged(db, lt(builds.updatedAt, sql`now() - ${REPLACED_BUILD_LIFE}::interval`));
}

/** Takes those of the builds that have no tag out of service, so that their snapshots may be collected. */
async function releaseUntagged(db: Database, which: SQL | undefined): Promise<void> {
  await db.update(builds).set({ snapshotId: null }).where(and(which, isNotNull(builds.snapshotId), not(isTagged(db))));
}
