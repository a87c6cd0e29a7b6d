import { and, eq, ne, type SQL, sql } from "drizzle-orm";
import type { PgUpdateSetSource } from "drizzle-orm/pg-core";
import type { Machine } from "../../vmm/machines/machine.ts";
import type { Manifest } from "../../vmm/snapshots/manifest.ts";
import { parseManifest } from "../../vmm/snapshots/manifest.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { Database } from "../db/database.ts";
import { prepared } from "../db/prepared.ts";
import { sandboxes, type SandboxEvent, type SandboxRow, snapshots } from "../db/schema/index.ts";
import { ApiError, notFound } from "../errors.ts";
import type { Services } from "../services.ts";

const MAX_EVENTS = 100;

export type Changes = PgUpdateSetSource<typeof sandboxes>;

const sandboxById = prepared((db) =>
  db.select().from(sandboxes).where(eq(sandboxes.id, sql.placeholder("id"))).prepare("sandboxById")
);

export async function findSandbox(db: Database, id: string): Promise<SandboxRow | undefined> {
  return (await sandboxById(db).execute({ id }))[0];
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
  const [snapshot] = await db.select().from(snapshots).where(eq(snapshots.id, snapshotId ?? "")).prepare("snapshot")
    .execute();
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

/** A transition's one commit. It fails if another node has taken the sandbox since `row` was read. */
export async function commit({ db }: Services, row: SandboxRow, changes: Changes, event?: string): Promise<SandboxRow> {
  const update = db.update(sandboxes).set({ events: event ? withEvent(row.events, event) : undefined, ...changes })
    .where(and(eq(sandboxes.id, row.id), eq(sandboxes.nodeId, row.nodeId), eq(sandboxes.state, row.state)));
  return committed(await update.returning().prepare("commit").execute());
}

const recordPause = prepared((db) => {
  const [id, nodeId, snapshotId] = ["id", "nodeId", "snapshotId"].map((name) => sql.placeholder(name));
  const snapshot = db.insert(snapshots).values({ id: snapshotId, nodeId, manifest: sql.placeholder("manifest") });
  const newest = sql.raw(`'$[last - ${MAX_EVENTS - 1} to last]'`);
  return db.with(db.$with("recorded").as(snapshot.returning({ id: snapshots.id }))).update(sandboxes)
    .set({
      state: "paused",
      endAt: sql`now()`,
      snapshotId: sql`${snapshotId}`,
      pauseMode: sql`${sql.placeholder("pauseMode")}`,
      events: sql`jsonb_path_query_array(${sandboxes.events} || ${sql.placeholder("event")}, ${newest})`,
    })
    // The row may say paused already, if the answer to an earlier commit was lost and this VM ran on.
    .where(and(
      eq(sandboxes.id, id),
      eq(sandboxes.nodeId, nodeId),
      eq(sandboxes.machineId, sql.placeholder("machineId")),
      ne(sandboxes.state, "ended"),
    ))
    .returning({ id: sandboxes.id }).prepare("recordPause");
});

/** The commit of a pause, with its snapshot. It needs no row read beforehand: it fails unless the VM is the sandbox's. */
export async function commitPause({ db, nodeId }: Services, machine: Machine, manifest: Manifest): Promise<void> {
  const [pauseMode, message] = manifest.memory ? ["full", "Paused"] : ["filesystem", "Paused, keeping only the disk"];
  const values = {
    id: machine.identity.sandboxId,
    nodeId,
    machineId: machine.id,
    snapshotId: randomId(),
    manifest,
    pauseMode,
    event: JSON.stringify(withEvent([], message)),
  };
  committed(await recordPause(db).execute(values));
}

function committed<Row>([updated]: Row[]): Row {
  endPhase("commit");
  if (!updated) throw new ApiError(503, "The sandbox has just been changed by another node", { retry: true });
  return updated;
}
