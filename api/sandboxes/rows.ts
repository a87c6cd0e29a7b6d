import { and, eq, inArray, lt, lte, ne, type SQL, sql } from "drizzle-orm";
import type { PgInsertValue, PgUpdateSetSource } from "drizzle-orm/pg-core";
import { EventEmitter } from "node:events";
import type { Ending, Machine, Manifest } from "../../vmm/index.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { Database } from "../db/database.ts";
import { prepared, preparedFor } from "../db/prepared.ts";
import {
  type EndReason,
  sandboxes,
  type SandboxLogLine,
  type SandboxRow,
  type SnapshotRow,
  snapshots,
  templates,
} from "../db/schema/index.ts";
import { notFound, tryAgain } from "../errors.ts";
import { publishSnapshot } from "../templates/catalogue.ts";
import { endedEvent, type SandboxEvent, type SandboxEvents } from "./events.ts";

const MAX_LOG_LINES = 100;
/** How long one can ask why a sandbox ended. */
const ENDED_KEPT_MS = 24 * 3600_000;

export type Changes = PgUpdateSetSource<typeof sandboxes>;

const sandboxById = prepared((db) =>
  db.select().from(sandboxes).where(eq(sandboxes.id, sql.placeholder("id"))).prepare("sandboxById")
);

const dueSandboxes = prepared((db) => {
  const { id, onTimeout, nodeId, state, endAt } = sandboxes;
  const isDue = lte(endAt, sql.param(sql.placeholder("now"), endAt));
  return db.select({ id, onTimeout }).from(sandboxes)
    .where(and(eq(nodeId, sql.placeholder("nodeId")), eq(state, "running"), isDue)).prepare("dueSandboxes");
});

/** A running VM needs no snapshot, so one that has been collected since it was looked up is recorded as null. */
const recordLaunch = preparedFor((db, columns) => {
  const values = Object.fromEntries(columns.map((column) => [column, sql.placeholder(column)]));
  const snapshotId = sql`(select ${snapshots.id} from ${snapshots}
    where ${snapshots.id} = ${sql.placeholder("snapshotId")} for key share)`;
  return db.insert(sandboxes).values({ ...values, snapshotId } as PgInsertValue<typeof sandboxes>).returning()
    .prepare("recordLaunch");
});

const recordKill = prepared((db) => {
  const [id, nodeId, state] = ["id", "nodeId", "state"].map((name) => sql.placeholder(name));
  const endAt = sql`${sql.param(sql.placeholder("now"), sandboxes.endAt)}`;
  return db.update(sandboxes).set({ ...endedChanges("killed"), endAt, events: logWith(sql.placeholder("lines")) })
    .where(and(eq(sandboxes.id, id), eq(sandboxes.nodeId, nodeId), eq(sandboxes.state, state)))
    .returning().prepare("recordKill");
});

const recordPause = prepared((db) => {
  const [id, nodeId, snapshotId] = ["id", "nodeId", "snapshotId"].map((name) => sql.placeholder(name));
  const snapshot = db.insert(snapshots).values({ id: snapshotId, nodeId, manifest: sql.placeholder("manifest") });
  return db.with(db.$with("recorded").as(snapshot.returning({ id: snapshots.id }))).update(sandboxes)
    .set({
      state: "paused",
      endAt: sql`now()`,
      savedAt: sql`now()`,
      revertedAt: null,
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

  /** Those that should be running on this node. */
  runningHere(): Promise<Pick<SandboxRow, "id" | "machineId">[]> {
    return this.db.select({ id: sandboxes.id, machineId: sandboxes.machineId }).from(sandboxes)
      .where(and(eq(sandboxes.nodeId, this.nodeId), eq(sandboxes.state, "running")));
  }

  /** Those of them whose deadline has passed. */
  dueHere(): Promise<Pick<SandboxRow, "id" | "onTimeout">[]> {
    return dueSandboxes(this.db).execute({ nodeId: this.nodeId, now: new Date() });
  }

  async snapshotOf({ id, snapshotId }: SandboxRow): Promise<SnapshotRow> {
    const query = this.db.select().from(snapshots).where(eq(snapshots.id, snapshotId ?? ""));
    const [snapshot] = await query.prepare("snapshot").execute();
    if (!snapshot) throw notFound("The sandbox", id);
    return snapshot;
  }

  async insert(values: Omit<typeof sandboxes.$inferInsert, "events">, event: SandboxEvent): Promise<SandboxRow> {
    const row = { ...values, events: linesOf(event) };
    const columns = Object.entries(row).filter(([, value]) => value !== undefined && value !== null).map(([name]) =>
      name
    );
    return this.#committed(await recordLaunch(this.db, columns).execute(row), event);
  }

  /** A transition's one commit. It fails if another node has taken the sandbox since `row` was read. */
  async commit(row: SandboxRow, changes: Changes, event?: SandboxEvent, onlyIf?: SQL): Promise<SandboxRow> {
    const events = event && logWith(JSON.stringify(linesOf(event)));
    const update = this.db.update(sandboxes).set({ ...changes, events })
      .where(and(eq(sandboxes.id, row.id), eq(sandboxes.nodeId, row.nodeId), eq(sandboxes.state, row.state), onlyIf));
    return this.#committed(await update.returning().prepare("commit").execute(), event);
  }

  /** With its snapshot. It needs no row read beforehand: it fails unless the VM is the sandbox's. */
  async commitPause({ id: machineId, identity }: Machine, manifest: Manifest): Promise<SandboxRow> {
    const [pauseMode, message] = manifest.memory ? ["full", "Paused"] : ["filesystem", "Paused, keeping only the disk"];
    const event = { type: "paused", message } as const;
    const values = { id: identity.sandboxId, nodeId: this.nodeId, machineId, snapshotId: randomId(), manifest };
    const updated = await recordPause(this.db).execute({ ...values, pauseMode, line: JSON.stringify(linesOf(event)) });
    return this.#committed(updated, event);
  }

  /** A deadline counts only if it has not been moved meanwhile. */
  async commitEnd(row: SandboxRow, reason: "killed" | "timed_out"): Promise<SandboxRow> {
    const [event, now] = [endedEvent(reason), new Date()];
    if (reason === "timed_out") return await this.commit(row, endedChanges(reason), event, lte(sandboxes.endAt, now));
    const { id, nodeId, state } = row;
    const lines = JSON.stringify(linesOf(event));
    return this.#committed(await recordKill(this.db).execute({ id, nodeId, state, now, lines }), event);
  }

  takeOver(row: SandboxRow, isGone: SQL): Promise<SandboxRow> {
    const { nodeId } = this;
    const event = { type: "moved", message: `Taken over by node ${nodeId}, as node ${row.nodeId} was gone` } as const;
    return this.commit(row, { nodeId }, event, and(eq(sandboxes.snapshotId, row.snapshotId!), isGone));
  }

  /** For a running sandbox whose VM is gone, though nobody asked for that. Its last pause is kept either way. */
  async commitLoss(row: SandboxRow, ending: Ending): Promise<SandboxRow> {
    return (await this.#inTransaction(async (rows) => [await rows.#lose(row, ending)]))[0];
  }

  /** The same for all that run on the nodes that `giveUp` returns, in one transaction with it. */
  commitLossOfNodes(giveUp: (tx: Database) => Promise<string[]>, detail: string): Promise<SandboxRow[]> {
    return this.#inTransaction(async (rows) => {
      const ranThere = and(eq(sandboxes.state, "running"), inArray(sandboxes.nodeId, await giveUp(rows.db)));
      const lost = await rows.db.select().from(sandboxes).where(ranThere).for("update");
      return await Array.fromAsync(lost, (row) => rows.#lose(row, { reason: "host_fault", detail }));
    });
  }

  /** Deletes those that ended long ago, with their last states. Their templates keep the count. */
  async forgetEnded(): Promise<void> {
    const old = and(eq(sandboxes.state, "ended"), lt(sandboxes.endAt, new Date(Date.now() - ENDED_KEPT_MS)));
    await this.db.execute(sql`
      with gone as (delete from ${sandboxes} where ${old} returning template_id, started_at, last_state_id),
        states as (delete from ${templates} where id in (select last_state_id from gone)),
        spawns as (select template_id, count(*) as count, max(started_at) as last from gone group by template_id)
      update ${templates}
      set past_spawn_count = past_spawn_count + spawns.count, past_spawned_at = greatest(past_spawned_at, spawns.last)
      from spawns where id = spawns.template_id`);
  }

  async #lose(row: SandboxRow, { reason, detail }: Ending): Promise<SandboxRow> {
    const { savedAt, snapshotId } = row;
    const saved = savedAt && snapshotId ? await this.snapshotOf(row) : undefined;
    if (saved && reason === "host_fault" && row.onTimeout !== "kill") {
      const message = `Warning: its VM was lost (${detail}). It is paused as it was at ${savedAt!.toISOString()}`;
      const pauseMode = saved.manifest.memory ? "full" : "filesystem";
      // With no VM's id, so that one which was only cut off is not taken for the sandbox when its node is back.
      const changes = { state: "paused", pauseMode, machineId: "", endAt: new Date(), revertedAt: new Date() } as const;
      return this.commit(row, changes, { type: "reverted", message });
    }
    // A garbled manifest must not keep the sandbox from ending.
    const kept = saved?.manifest.shape && saved.manifest.disk && await publishSnapshot(this.db, row, undefined, saved);
    return this.commit(
      row,
      { ...endedChanges(reason, detail), lastStateId: kept?.template.id },
      endedEvent(reason, detail),
    );
  }

  /** Holds the events back until the commit. */
  async #inTransaction<T>(work: (rows: SandboxRows) => Promise<T>): Promise<T> {
    const held: SandboxEvents["change"][] = [];
    const holder = new EventEmitter<SandboxEvents>().on("change", (...change) => held.push(change));
    const result = await this.db.transaction((tx) => work(new SandboxRows(tx, this.nodeId, holder)));
    for (const change of held) this.events.emit("change", ...change);
    return result;
  }

  #committed([row]: SandboxRow[], event?: SandboxEvent): SandboxRow {
    endPhase("commit");
    if (!row) throw tryAgain("The sandbox has just been changed by another node");
    if (event) this.events.emit("change", event, row);
    return row;
  }
}

function endedChanges(endReason: EndReason, endDetail?: string): Changes {
  return { state: "ended", endAt: new Date(), endReason, endDetail, snapshotId: null };
}

/** The id if the snapshot has not been collected since it was looked up, else null. A running VM needs no row. */
export function ifStillRecorded(snapshotId: string | null): SQL {
  return sql`(select ${snapshots.id} from ${snapshots} where ${snapshots.id} = ${snapshotId} for key share)`;
}

function linesOf({ message, warnings = [] }: SandboxEvent): SandboxLogLine[] {
  const messages = [message, ...warnings.map((warning) => `Warning: ${warning}`)];
  return messages.map((message) => ({ unixTimeMs: Date.now(), message }));
}

function logWith(linesJson: unknown): SQL {
  const newest = sql.raw(`'$[last - ${MAX_LOG_LINES - 1} to last]'`);
  return sql`jsonb_path_query_array(${sandboxes.events} || ${linesJson}::text::jsonb, ${newest})`;
}
