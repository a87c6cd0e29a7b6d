import { and, count, eq, inArray, lt, lte, notExists, or, type SQL, sql, sum } from "drizzle-orm";
import { alias } from "drizzle-orm/pg-core";
import { EventEmitter } from "node:events";
import type { Ending, Machine, Manifest } from "../../vmm/index.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { Database } from "../db/database.ts";
import { prepared } from "../db/prepared.ts";
import { sandboxes, type SandboxRow, type SnapshotRow, snapshots, templates } from "../db/schema/index.ts";
import { notFound, tryAgain } from "../errors.ts";
import type { RunningUse } from "../teams/quotas.ts";
import { insertSnapshot, publishSnapshot, type TaggedSnapshot } from "../templates/catalogue.ts";
import type { TemplateRef } from "../templates/names.ts";
import { endedEvent, type SandboxEvent, type SandboxEvents } from "./events.ts";
import {
  type Changes,
  endedChanges,
  recordKill,
  recordLaunch,
  recordPause,
  updateSandbox,
  valuesOf,
} from "./statements.ts";
import { DEADLINE, HAS_EXPIRED, IN_STATE } from "./states.ts";

/** How long one can ask why a sandbox ended. */
const ENDED_KEPT_MS = 24 * 3600_000;
/** A deadline that is this long past belongs to a node that is gone. */
const ABANDONED_MS = 60_000;
const EXPIRED_AT_ONCE = 1000;

const sandboxById = prepared((db) =>
  db.select().from(sandboxes).where(eq(sandboxes.id, sql.placeholder("id"))).prepare("sandboxById")
);

const dueSandboxes = prepared((db) => {
  const { id, onTimeout, nodeId, state, endAt, asleepUntil } = sandboxes;
  const isDue = (wanted: SandboxRow["state"], time: typeof endAt | typeof asleepUntil): SQL | undefined =>
    and(eq(state, wanted), lte(time, sql.param(sql.placeholder("now"), time)));
  return db.select({ id, onTimeout }).from(sandboxes)
    .where(and(eq(nodeId, sql.placeholder("nodeId")), or(isDue("running", endAt), isDue("paused", asleepUntil))))
    .prepare("dueSandboxes");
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

  /** Those of this node whose deadline has passed, awake or asleep. */
  dueHere(): Promise<Pick<SandboxRow, "id" | "onTimeout">[]> {
    return dueSandboxes(this.db).execute({ nodeId: this.nodeId, now: new Date() });
  }

  async snapshotOf({ id, snapshotId }: SandboxRow): Promise<SnapshotRow> {
    const query = this.db.select().from(snapshots).where(eq(snapshots.id, snapshotId ?? ""));
    const [snapshot] = await query.prepare("snapshot").execute();
    if (!snapshot) throw notFound("The sandbox", id);
    return snapshot;
  }

  /** Across all nodes. */
  async runningUse(teamId: string): Promise<RunningUse> {
    const total = (column: SQL): SQL<number> => sql`coalesce(${column}, 0)`.mapWith(Number);
    const use = { sandboxes: count(), vcpus: total(sum(sandboxes.cpuCount)), memoryMB: total(sum(sandboxes.memoryMb)) };
    return (await this.db.select(use).from(sandboxes).where(and(eq(sandboxes.teamId, teamId), IN_STATE.running)))[0];
  }

  /** Runs `work` in a transaction, with which no other such of that team overlaps on any node. */
  inTeamsTurn<T>(teamId: string, work: (rows: SandboxRows) => Promise<T>): Promise<T> {
    return this.#inTransaction(async (rows) => {
      await rows.db.execute(sql`select pg_advisory_xact_lock(1, hashtext(${teamId}))`);
      return await work(rows);
    });
  }

  async insert(row: Omit<typeof sandboxes.$inferInsert, "events">, event: SandboxEvent): Promise<SandboxRow> {
    const columns = Object.entries(row).flatMap(([name, value]) => value === undefined || value === null ? [] : name);
    return this.#committed(await recordLaunch(this.db, columns).execute({ ...row, ...valuesOf(event) }), event);
  }

  /** A transition's one commit. It fails if another node has taken the sandbox since `row` was read. */
  async commit(row: SandboxRow, changes: Changes, event: SandboxEvent, onlyIf?: SQL): Promise<SandboxRow> {
    const isAsRead = and(
      eq(sandboxes.id, row.id),
      eq(sandboxes.nodeId, row.nodeId),
      eq(sandboxes.state, row.state),
      onlyIf,
    );
    return this.#committed(await updateSandbox(this.db, changes, isAsRead).execute(valuesOf(event)), event);
  }

  /** With its snapshot. It needs no row read beforehand: it fails unless the VM is the sandbox's. */
  async commitPause(
    { id: machineId, identity }: Machine,
    manifest: Manifest,
    sleep?: SandboxEvent,
  ): Promise<SandboxRow> {
    const [pauseMode, message] = manifest.memory ? ["full", "Paused"] : ["filesystem", "Paused, keeping only the disk"];
    const event = sleep ?? { type: "paused", message };
    const values = {
      id: identity.sandboxId,
      nodeId: this.nodeId,
      machineId,
      snapshotId: randomId(),
      manifest,
      pauseMode,
    };
    return this.#committed(
      await recordPause(this.db).execute({ ...values, ...valuesOf(event), isSleep: !!sleep }),
      event,
    );
  }

  /** Records a capture whose layers are synced. Without `ref` it has no name. */
  commitSnapshot(row: SandboxRow, ref: TemplateRef | undefined, manifest: Manifest): Promise<TaggedSnapshot> {
    return this.#inTransaction(async (rows) => {
      const snapshot = { id: await insertSnapshot(rows.db, row.nodeId, manifest), manifest };
      const taken = await publishSnapshot(rows.db, row, ref, snapshot);
      const name = `${taken.template.name ?? taken.template.id}:${taken.tag}`;
      await rows.commit(
        row,
        {},
        { type: "snapshot_taken", message: `Snapshot ${name} taken`, data: { snapshot_id: name } },
      );
      return taken;
    });
  }

  /** Commits a state that is a recorded snapshot's but for its variables, and so needs a row of its own. */
  commitCopy(
    row: SandboxRow,
    manifest: Manifest,
    originalId: string,
    changes: Changes,
    event: SandboxEvent,
  ): Promise<SandboxRow> {
    return this.#inTransaction(async (rows) => {
      const [original] = await rows.db.select().from(snapshots).where(eq(snapshots.id, originalId)).for("key share");
      if (!original) throw tryAgain("The snapshot has just been deleted");
      const snapshotId = randomId();
      await rows.db.insert(snapshots).values({ ...original, id: snapshotId, manifest });
      return await rows.commit(row, { ...changes, snapshotId }, event);
    });
  }

  /** A deadline counts only if it has not been moved meanwhile. */
  async commitEnd(row: SandboxRow, reason: "killed" | "timed_out" | "expired"): Promise<SandboxRow> {
    const [event, now] = [endedEvent(reason), new Date()];
    const { id, nodeId, state } = row;
    if (reason === "killed") {
      return this.#committed(await recordKill(this.db).execute({ id, nodeId, state, now, ...valuesOf(event) }), event);
    }
    const isDue = reason === "expired" ? HAS_EXPIRED : sql`${DEADLINE} <= ${now.toISOString()}`;
    return await this.commit(row, endedChanges(reason), event, isDue);
  }

  /** Of any node: those that have outstayed their retention time, or slept through their deadline unattended. */
  overdue(): Promise<SandboxRow[]> {
    const isAbandoned = and(
      eq(sandboxes.state, "paused"),
      lt(sandboxes.asleepUntil, new Date(Date.now() - ABANDONED_MS)),
    );
    return this.db.select().from(sandboxes).where(or(HAS_EXPIRED, isAbandoned)).limit(EXPIRED_AT_ONCE);
  }

  aliveOf(teamId: string): Promise<SandboxRow[]> {
    return this.db.select().from(sandboxes)
      .where(and(eq(sandboxes.teamId, teamId), inArray(sandboxes.state, ["running", "paused"]))).limit(EXPIRED_AT_ONCE);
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

  /** Deletes those that ended long ago and have no descendant left, with their last states. Their templates keep the count. */
  async forgetEnded(): Promise<void> {
    const child = alias(sandboxes, "child");
    const isLeaf = notExists(this.db.select({ id: child.id }).from(child).where(eq(child.sourceId, sandboxes.id)));
    const old = and(eq(sandboxes.state, "ended"), lt(sandboxes.endAt, new Date(Date.now() - ENDED_KEPT_MS)), isLeaf);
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
      const changes = {
        state: "paused",
        pauseMode,
        machineId: "",
        asleepUntil: null,
        endAt: new Date(),
        revertedAt: new Date(),
      } as const;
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

  #committed([row]: SandboxRow[], event: SandboxEvent): SandboxRow {
    endPhase("commit");
    if (!row) throw tryAgain("The sandbox has just been changed by another node");
    this.events.emit("change", event, row);
    return row;
  }
}
