import { and, eq, inArray, lt, lte, ne, type SQL, sql } from "drizzle-orm";
import type { PgInsertValue, PgUpdateSetSource } from "drizzle-orm/pg-core";
import type { EventEmitter } from "node:events";
import type { Machine, Manifest } from "../../vmm/index.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { Database } from "../db/database.ts";
import { prepared } from "../db/prepared.ts";
import {
  sandboxes,
  type SandboxLogLine,
  type SandboxRow,
  type SnapshotRow,
  snapshots,
  templates,
} from "../db/schema/index.ts";
import { notFound, tryAgain } from "../errors.ts";
import { endedEvent, type SandboxEvent, type SandboxEvents } from "./events.ts";

const MAX_LOG_LINES = 100;
/** How long one can ask why a sandbox ended. */
const ENDED_KEPT_MS = 24 * 3600_000;

export type Changes = PgUpdateSetSource<typeof sandboxes>;

const sandboxById = prepared((db) =>
  db.select().from(sandboxes).where(eq(sandboxes.id, sql.placeholder("id"))).prepare("sandboxById")
);

const recordPause = prepared((db) => {
  const [id, nodeId, snapshotId] = ["id", "nodeId", "snapshotId"].map((name) => sql.placeholder(name));
  const snapshot = db.insert(snapshots).values({ id: snapshotId, nodeId, manifest: sql.placeholder("manifest") });
  return db.with(db.$with("recorded").as(snapshot.returning({ id: snapshots.id }))).update(sandboxes)
    .set({
      state: "paused",
      endAt: sql`now()`,
      snapshotId: sql`${snapshotId}`,
      pauseMode: sql`${sql.placeholder("pauseMode")}`,
      events: logWith(sql.placeholder("line")),
    })
    // The row may say paused already, if the answer to an earlier commit was lost and this VM ran on.
    .where(and(
      eq(sandboxes.id, id),
      eq(sandboxes.nodeId, nodeId),
      eq(sandboxes.machineId, sql.placeholder("machineId")),
      ne(sandboxes.state, "ended"),
    ))
    .returning().prepare("recordPause");
});

/** Every write to the table of sandboxes, and the reads that transitions need. */
export class SandboxRows {
  constructor(
    private readonly db: Database,
    private readonly nodeId: string,
    private readonly events: EventEmitter<SandboxEvents>,
  ) {}

  async find(id: string): Promise<SandboxRow | undefined> {
    return (await sandboxById(this.db).execute({ id }))[0];
  }

  async findByKey(teamId: string, idempotencyKey: string): Promise<SandboxRow | undefined> {
    const hasKey = and(eq(sandboxes.teamId, teamId), eq(sandboxes.idempotencyKey, idempotencyKey));
    return (await this.db.select().from(sandboxes).where(hasKey))[0];
  }

  /** Those that should be running on this node. With `dueBy`, only those whose deadline has passed by then. */
  runningHere(dueBy?: Date): Promise<Pick<SandboxRow, "id" | "machineId">[]> {
    return this.db.select({ id: sandboxes.id, machineId: sandboxes.machineId }).from(sandboxes).where(
      and(eq(sandboxes.nodeId, this.nodeId), eq(sandboxes.state, "running"), dueBy && lte(sandboxes.endAt, dueBy)),
    );
  }

  async snapshotOf({ id, snapshotId }: SandboxRow): Promise<SnapshotRow> {
    const query = this.db.select().from(snapshots).where(eq(snapshots.id, snapshotId ?? ""));
    const [snapshot] = await query.prepare("snapshot").execute();
    if (!snapshot) throw notFound("The sandbox", id);
    return snapshot;
  }

  async insert(values: Omit<PgInsertValue<typeof sandboxes>, "events">, event: SandboxEvent): Promise<SandboxRow> {
    const insert = this.db.insert(sandboxes).values({ ...values, events: [lineOf(event)] });
    return this.#committed(await insert.returning().prepare("launch").execute(), event);
  }

  /** A transition's one commit. It fails if another node has taken the sandbox since `row` was read. */
  async commit(row: SandboxRow, changes: Changes, event?: SandboxEvent, onlyIf?: SQL): Promise<SandboxRow> {
    const events = event && logWith(JSON.stringify(lineOf(event)));
    const update = this.db.update(sandboxes).set({ ...changes, events })
      .where(and(eq(sandboxes.id, row.id), eq(sandboxes.nodeId, row.nodeId), eq(sandboxes.state, row.state), onlyIf));
    return this.#committed(await update.returning().prepare("commit").execute(), event);
  }

  /** With its snapshot. It needs no row read beforehand: it fails unless the VM is the sandbox's. */
  async commitPause({ id: machineId, identity }: Machine, manifest: Manifest): Promise<SandboxRow> {
    const [pauseMode, message] = manifest.memory ? ["full", "Paused"] : ["filesystem", "Paused, keeping only the disk"];
    const event = { type: "paused", message } as const;
    const values = { id: identity.sandboxId, nodeId: this.nodeId, machineId, snapshotId: randomId(), manifest };
    const updated = await recordPause(this.db).execute({ ...values, pauseMode, line: JSON.stringify(lineOf(event)) });
    return this.#committed(updated, event);
  }

  takeOver(row: SandboxRow, isGone: SQL): Promise<SandboxRow> {
    const { nodeId } = this;
    const event = { type: "moved", message: `Taken over by node ${nodeId}, as node ${row.nodeId} was gone` } as const;
    return this.commit(row, { nodeId }, event, and(eq(sandboxes.snapshotId, row.snapshotId!), isGone));
  }

  /** Ends the running sandboxes of the nodes that `giveUp` returns, in one transaction with it. */
  async endOnNodes(giveUp: (tx: Database) => Promise<string[]>, endDetail: string): Promise<SandboxRow[]> {
    const event = endedEvent("host_fault", endDetail);
    const changes = {
      state: "ended",
      endAt: new Date(),
      endReason: "host_fault",
      endDetail,
      snapshotId: null,
    } as const;
    const ended = await this.db.transaction(async (tx) =>
      tx.update(sandboxes).set({ ...changes, events: logWith(JSON.stringify(lineOf(event))) })
        .where(and(eq(sandboxes.state, "running"), inArray(sandboxes.nodeId, await giveUp(tx)))).returning()
    );
    for (const row of ended) this.events.emit("change", event, row);
    return ended;
  }

  /** Deletes those that ended long ago. Their templates keep the count. */
  async forgetEnded(): Promise<void> {
    const old = and(eq(sandboxes.state, "ended"), lt(sandboxes.endAt, new Date(Date.now() - ENDED_KEPT_MS)));
    await this.db.execute(sql`
      with gone as (delete from ${sandboxes} where ${old} returning template_id, started_at),
        spawns as (select template_id, count(*) as count, max(started_at) as last from gone group by template_id)
      update ${templates}
      set past_spawn_count = past_spawn_count + spawns.count, past_spawned_at = greatest(past_spawned_at, spawns.last)
      from spawns where id = spawns.template_id`);
  }

  #committed([row]: SandboxRow[], event?: SandboxEvent): SandboxRow {
    endPhase("commit");
    if (!row) throw tryAgain("The sandbox has just been changed by another node");
    if (event) this.events.emit("change", event, row);
    return row;
  }
}

/** The id if the snapshot has not been collected since it was looked up, else null. A running VM needs no row. */
export function ifStillRecorded(snapshotId: string | null): SQL {
  return sql`(select ${snapshots.id} from ${snapshots} where ${snapshots.id} = ${snapshotId} for key share)`;
}

function lineOf({ message }: SandboxEvent): SandboxLogLine {
  return { unixTimeMs: Date.now(), message };
}

function logWith(lineJson: unknown): SQL {
  const newest = sql.raw(`'$[last - ${MAX_LOG_LINES - 1} to last]'`);
  return sql`jsonb_path_query_array(${sandboxes.events} || ${lineJson}::text::jsonb, ${newest})`;
}
