import { and, eq, type SQL, sql } from "drizzle-orm";
import type { PgUpdateSetSource } from "drizzle-orm/pg-core";
import type { Manifest } from "../../vmm/snapshots/manifest.ts";
import { parseManifest } from "../../vmm/snapshots/manifest.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { endPhase } from "../../vmm/trace.ts";
import type { Database } from "../db/database.ts";
import { sandboxes, type SandboxEvent, type SandboxRow, snapshots } from "../db/schema/index.ts";
import { ApiError, notFound } from "../errors.ts";
import type { Services } from "../services.ts";

const MAX_EVENTS = 100;

export type Changes = PgUpdateSetSource<typeof sandboxes>;

export async function findSandbox(db: Database, id: string): Promise<SandboxRow | undefined> {
  return (await db.select().from(sandboxes).where(eq(sandboxes.id, id)))[0];
}

/** Another team's sandbox does not exist, as far as this one can tell. */
export function requireOwn(row: SandboxRow | undefined, teamId: string, id: string): SandboxRow {
  if (row?.teamId !== teamId) throw notFound("The sandbox", id);
  return row;
}

export function requireAlive(row: SandboxRow): SandboxRow {
  if (row.state !== "ended") return row;
  throw new ApiError(404, `The sandbox ${JSON.stringify(row.id)} was not found: it has ended (${row.endReason})`);
}

export async function manifestOf(db: Database, { id, snapshotId }: SandboxRow): Promise<Manifest> {
  const [snapshot] = await db.select().from(snapshots).where(eq(snapshots.id, snapshotId ?? ""));
  if (!snapshot) throw notFound("The sandbox", id);
  return parseManifest(snapshot.manifest);
}

/** The id if the snapshot has not been collected since it was looked up, else null. A running VM needs no row. */
export function ifStillRecorded(snapshotId: string | null): SQL {
  return sql`(select ${snapshots.id} from ${snapshots} where ${snapshots.id} = ${snapshotId} for key share)`;
}

export function withEvent(events: readonly SandboxEvent[], message: string): SandboxEvent[] {
  return [...events, { unixTimeMs: Date.now(), message }].slice(-MAX_EVENTS);
}

export function secondsFromNow(seconds: number): Date {
  return new Date(Date.now() + seconds * 1000);
}

/**
 * A transition's one commit. It fails if another node has taken the sandbox since `row` was read.
 * `manifest` is recorded by the same statement, as the sandbox's snapshot.
 */
export async function commit(
  { db, nodeId }: Services,
  row: SandboxRow,
  changes: Changes,
  event?: string,
  manifest?: Manifest,
): Promise<SandboxRow> {
  const snapshot = manifest && { id: randomId(), manifest, nodeId };
  const recording = snapshot
    ? [db.$with("recorded").as(db.insert(snapshots).values(snapshot).returning({ id: snapshots.id }))]
    : [];
  const [updated] = await db.with(...recording).update(sandboxes)
    .set({ snapshotId: snapshot?.id, events: event ? withEvent(row.events, event) : undefined, ...changes })
    .where(and(eq(sandboxes.id, row.id), eq(sandboxes.nodeId, row.nodeId), eq(sandboxes.state, row.state)))
    .returning();
  endPhase("commit");
  if (!updated) throw new ApiError(503, "The sandbox has just been changed by another node", { retry: true });
  return updated;
}
