/** The statements that change a sandbox. Each writes its event too, and so needs no transaction. */
import { and, eq, ne, type SQL, sql, type WithSubquery } from "drizzle-orm";
import type { PgInsertValue, PgUpdateSetSource } from "drizzle-orm/pg-core";
import type { Database } from "../db/database.ts";
import { prepared, preparedFor } from "../db/prepared.ts";
import { type EndReason, events, sandboxes, type SandboxRow, snapshots } from "../db/schema/index.ts";
import { withKey } from "../events/recording.ts";
import type { SandboxEvent } from "./events.ts";

const MAX_LOG_LINES = 100;

export type Changes = PgUpdateSetSource<typeof sandboxes>;

export interface Statement {
  execute(values: Record<string, unknown>): Promise<SandboxRow[]>;
}

const given = (name: string): SQL => sql`${sql.placeholder(name)}`;

/** Its fields are those of `SandboxFacts`. */
const INSERT_EVENT = sql`
  insert into ${events} (type, data, team_id, sandbox_id, sandbox)
  select ${given("eventType")}::text, ${given("eventData")}::text::jsonb, team_id, id, jsonb_build_object(
    'templateId', template_id, 'buildId', build_id, 'parentId', parent_id, 'machineId', machine_id, 'metadata', metadata,
    'runStartedAt', coalesce(resumed_at, started_at), 'cpuCount', cpu_count, 'memoryMb', memory_mb, 'endReason', end_reason
  ) from changed`;

const LONGER_LOG = sql`jsonb_path_query_array(
  ${sandboxes.events} || ${given("logLines")}::text::jsonb, ${sql.raw(`'$[last - ${MAX_LOG_LINES - 1} to last]'`)}
)`;

/** What each of these statements must be given, beside its own values. */
export function valuesOf({ type, message, warnings = [], data, isMinor }: SandboxEvent): Record<string, unknown> {
  const messages = isMinor ? [] : [message, ...warnings.map((warning) => `Warning: ${warning}`)];
  const lines = messages.map((message) => ({ unixTimeMs: Date.now(), message }));
  return { eventType: type, eventData: JSON.stringify(withKey({ ...data, message })), logLines: JSON.stringify(lines) };
}

export function updateSandbox(
  db: Database,
  changes: Changes,
  where: SQL | undefined,
  ...first: WithSubquery[]
): Statement {
  const changed = db.$with("changed").as(
    db.update(sandboxes).set({ ...changes, events: LONGER_LOG }).where(where).returning(),
  );
  return db.with(...first, changed, db.$with("logged", {}).as(INSERT_EVENT)).select().from(changed).prepare("update");
}

/** A running VM needs no snapshot, so one that has been collected since it was looked up is recorded as null. */
export const recordLaunch = preparedFor((db, columns): Statement => {
  const values = Object.fromEntries(columns.map((column) => [column, sql.placeholder(column)]));
  const own = { snapshotId: ifStillRecorded(given("snapshotId")), events: sql`${given("logLines")}::text::jsonb` };
  const insert = db.insert(sandboxes).values({ ...values, ...own } as PgInsertValue<typeof sandboxes>).returning();
  const changed = db.$with("changed").as(insert);
  return db.with(changed, db.$with("logged", {}).as(INSERT_EVENT)).select().from(changed).prepare("recordLaunch");
});

export const recordKill = prepared((db) => {
  const endAt = sql`${sql.param(sql.placeholder("now"), sandboxes.endAt)}`;
  const { id, nodeId, state } = sandboxes;
  const isAsRead = and(eq(id, given("id")), eq(nodeId, given("nodeId")), eq(state, given("state")));
  return updateSandbox(db, { ...endedChanges("killed"), endAt }, isAsRead);
});

export const recordPause = prepared((db) => {
  const [nodeId, snapshotId] = [given("nodeId"), given("snapshotId")];
  const snapshot = db.insert(snapshots).values({ id: snapshotId, nodeId, manifest: sql.placeholder("manifest") });
  const changes = {
    state: "paused",
    endAt: sql`now()`,
    savedAt: sql`now()`,
    revertedAt: null,
    snapshotId,
    pauseMode: given("pauseMode"),
    asleepUntil: sql`case when ${given("isSleep")} then coalesce(${sandboxes.asleepUntil}, ${sandboxes.endAt}) end`,
  } as const;
  // The row may say paused already, if the answer to an earlier commit was lost and this VM ran on.
  const isThisVms = and(
    eq(sandboxes.id, given("id")),
    eq(sandboxes.nodeId, nodeId),
    eq(sandboxes.machineId, given("machineId")),
    ne(sandboxes.state, "ended"),
  );
  return updateSandbox(db, changes, isThisVms, db.$with("recorded").as(snapshot.returning({ id: snapshots.id })));
});

export function endedChanges(endReason: EndReason, endDetail?: string): Changes {
  return { state: "ended", endAt: new Date(), endReason, endDetail, snapshotId: null, asleepUntil: null };
}

/** The id if the snapshot has not been collected since it was looked up, else null. A running VM needs no row. */
export function ifStillRecorded(snapshotId: string | SQL): SQL {
  return sql`(select ${snapshots.id} from ${snapshots} where ${snapshots.id} = ${snapshotId} for key share)`;
}
