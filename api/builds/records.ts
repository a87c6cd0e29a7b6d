/** A build's life in the database: waiting, building, and then ready or failed. */
import { and, eq, gt, inArray, isNull, lt, type SQL, sql } from "drizzle-orm";
import { ENVD_VERSION, type Shape } from "../../vmm/index.ts";
import type { Database } from "../db/database.ts";
import {
  type BuildFailure,
  type BuildRow,
  buildRuns,
  builds,
  type Startup,
  templates,
  templateTags,
} from "../db/schema/index.ts";
import { ApiError, type ErrorCode, notFound } from "../errors.ts";
import { assignTags, sizesOf } from "../templates/catalogue.ts";
import type { Cached } from "./cache.ts";

export interface BuildRecord {
  build: BuildRow;
  /** A snapshot of a sandbox has none. */
  run: typeof buildRuns.$inferSelect | null;
}

type Failure = Omit<BuildFailure, "status"> & { code: ErrorCode };

/** The numbers that stand for the kinds of failure in a stored `BuildFailure`. */
// dprint-ignore
const STORED_CODES: Partial<Record<ErrorCode, number>> = {
  invalid: 400, forbidden: 403, not_found: 404, conflict: 409, incompatible: 422, busy: 429, internal: 500,
  unavailable: 503, timed_out: 504, disk_full: 507,
};

export function codeOfFailure({ status }: BuildFailure): ErrorCode {
  return (Object.keys(STORED_CODES) as ErrorCode[]).find((code) => STORED_CODES[code] === status) ?? "internal";
}

/** Call it in a transaction. */
export async function insertWaitingBuild(
  tx: Database,
  templateId: string,
  { vcpus, memoryMiB }: Shape,
  wishes: { tags: string[]; minFreeDiskMb?: number },
  largest?: Shape,
): Promise<string> {
  const [{ id }] = await tx.insert(builds)
    .values({
      templateId,
      status: "waiting",
      cpuCount: vcpus,
      memoryMb: memoryMiB,
      maxCpuCount: largest?.vcpus,
      maxMemoryMb: largest?.memoryMiB,
    }).returning();
  await tx.insert(buildRuns).values({ ...wishes, buildId: id });
  return id;
}

export async function findBuild(db: Database, templateId: string, buildId: string): Promise<BuildRecord> {
  const [found] = await db.select({ build: builds, run: buildRuns }).from(builds)
    .leftJoin(buildRuns, eq(buildRuns.buildId, builds.id))
    .where(and(eq(builds.templateId, templateId), eq(sql`${builds.id}::text`, buildId.toLowerCase())));
  if (!found) throw notFound("The build", buildId);
  return found;
}

/** Call it in a transaction. */
export async function markBuilding(tx: Database, buildId: string, nodeId: string): Promise<void> {
  // One whose start was refused has failed, but may be started again with a better request.
  const hasNotRun = and(eq(buildRuns.buildId, buildId), isNull(buildRuns.nodeId));
  const started = await tx.update(buildRuns).set({ nodeId, startedAt: sql`now()`, failure: null }).where(hasNotRun)
    .returning();
  if (started.length === 0) throw new ApiError("conflict", "The build has been started already");
  await move(tx, eq(builds.id, buildId), ["waiting", "error"], { status: "building", finishedAt: null });
}

export function markRefused(db: Database, buildId: string, message: string): Promise<void> {
  return markFailed(db, and(eq(builds.id, buildId), eq(builds.status, "waiting")), { message, code: "invalid" });
}

/** Puts the build in service. Until this commits, its tags point where they did. */
export function markReady(
  db: Database,
  { id, templateId }: BuildRow,
  result: Cached,
  startup?: Startup,
): Promise<void> {
  return db.transaction(async (tx) => {
    // The template first, as everyone else locks them.
    await tx.select().from(templates).where(eq(templates.id, templateId)).for("no key update");
    const ready = { status: "ready", snapshotId: result.snapshotId, finishedAt: new Date() } as const;
    if (
      (await move(tx, eq(builds.id, id), ["building"], {
        ...ready,
        ...sizesOf(result.manifest),
        envdVersion: ENVD_VERSION,
      })).length === 0
    ) {
      throw new ApiError("conflict", "The build was given up, or its template deleted");
    }
    const [{ tags, startedAt }] = await tx.update(buildRuns).set({ startup: startup ?? null }).where(
      eq(buildRuns.buildId, id),
    )
      .returning();
    // Of two builds of one tag, the one started last wins, whichever ends first.
    const overtaken = await tx.select({ tag: templateTags.tag }).from(templateTags)
      .innerJoin(buildRuns, eq(buildRuns.buildId, templateTags.buildId))
      .where(and(eq(templateTags.templateId, templateId), gt(buildRuns.startedAt, startedAt ?? new Date(0))));
    await assignTags(tx, templateId, id, tags.filter((tag) => !overtaken.some((other) => other.tag === tag)));
  });
}

export function markFailed(db: Database, which: SQL | undefined, { code, ...rest }: Failure): Promise<void> {
  const failure = { ...rest, status: STORED_CODES[code] ?? STORED_CODES.unavailable! };
  return db.transaction(async (tx) => {
    const failed = await move(tx, which, ["waiting", "building"], { status: "error", finishedAt: new Date() });
    if (failed.length > 0) await tx.update(buildRuns).set({ failure }).where(inArray(buildRuns.buildId, failed));
  });
}

export const INTERRUPTED: Failure = {
  message: "The server that ran this build stopped. Build again: the steps that it finished are cached.",
  code: "unavailable",
};
/** A node reports on its builds far more often than this. */
const SILENCE_LIMIT = "5 minutes";

/** For a node that is starting, and so runs none of the builds that bear its name. */
export function failBuildsOfNode(db: Database, nodeId: string): Promise<void> {
  const ours = db.select({ id: buildRuns.buildId }).from(buildRuns).where(eq(buildRuns.nodeId, nodeId));
  return markFailed(db, inArray(builds.id, ours), INTERRUPTED);
}

/** Fails the builds whose node is gone, and those whose client is. */
export async function failAbandoned(db: Database): Promise<void> {
  const idle = (status: BuildRow["status"], interval: string): SQL | undefined =>
    and(eq(builds.status, status), lt(builds.updatedAt, sql`now() - ${interval}::interval`));
  await markFailed(db, idle("building", SILENCE_LIMIT), INTERRUPTED);
  await markFailed(db, idle("waiting", "1 day"), {
    message: "The build was not started within a day",
    code: "conflict",
  });
}

/** Says that these builds are alive, and returns those that are still wanted. */
export function reportAlive(db: Database, buildIds: string[]): Promise<string[]> {
  return move(db, inArray(builds.id, buildIds), ["building"], {});
}

async function move(
  db: Database,
  which: SQL | undefined,
  from: BuildRow["status"][],
  to: Partial<BuildRow>,
): Promise<string[]> {
  const moved = await db.update(builds).set({ ...to, updatedAt: new Date() })
    .where(and(which, inArray(builds.status, from))).returning({ id: builds.id });
  return moved.map(({ id }) => id);
}
