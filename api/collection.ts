/** Frees what nothing refers to: first rows, then the layers that only those rows named. */
import { and, eq, inArray, is, isNull, lt, notExists, or, type SQL, sql } from "drizzle-orm";
import { getTableConfig, PgTable } from "drizzle-orm/pg-core";
import type { LayerId } from "../vmm/layers/layer-id.ts";
import type { Collected } from "../vmm/snapshots/layer-store.ts";
import { layersOf, parseManifest } from "../vmm/snapshots/manifest.ts";
import { type Database, isLostRace } from "./db/database.ts";
import * as schema from "./db/schema/index.ts";
import type { Services } from "./services.ts";

const { builds, sandboxes, snapshots, templates } = schema;

/** How long one can ask why a sandbox ended. */
const ENDED_KEPT_MS = 24 * 3600_000;

export function collectGarbage({ db, host, nodeId, cluster }: Services): Promise<Collected> {
  return host.locks.run("collection of garbage", async () => {
    // In a cluster one node goes through every row, and the others only through their own.
    const isFirst = cluster?.membership.isFirst ?? true;
    if (isFirst) await forgetEnded(db);
    await deleteUnusedSnapshots(db, isFirst ? undefined : eq(snapshots.nodeId, nodeId));
    return host.collect(() => recordedLayers(db, nodeId));
  });
}

/**
 * Leaves out what other nodes have uploaded, except the templates that are in use here.
 * Fails on a manifest that this release cannot read, rather than collect what it may name.
 */
export async function recordedLayers(db: Database, nodeId: string): Promise<LayerId[]> {
  const usedHere = db.select({ id: sandboxes.templateId }).from(sandboxes).where(eq(sandboxes.nodeId, nodeId));
  const builtFor = db.select({ id: builds.snapshotId }).from(builds).where(inArray(builds.templateId, usedHere));
  const rows = await db.select({ manifest: snapshots.manifest }).from(snapshots)
    .where(or(eq(snapshots.nodeId, nodeId), isNull(snapshots.uploadedAt), inArray(snapshots.id, builtFor)));
  return rows.flatMap(({ manifest }) => layersOf(parseManifest(manifest)));
}

async function forgetEnded(db: Database): Promise<void> {
  const old = and(eq(sandboxes.state, "ended"), lt(sandboxes.endAt, new Date(Date.now() - ENDED_KEPT_MS)));
  await db.execute(sql`
    with gone as (delete from ${sandboxes} where ${old} returning template_id, started_at),
      spawns as (select template_id, count(*) as count, max(started_at) as last from gone group by template_id)
    update ${templates}
    set past_spawn_count = past_spawn_count + spawns.count, past_spawned_at = greatest(past_spawned_at, spawns.last)
    from spawns where id = spawns.template_id`);
}

/** Any table can keep a snapshot, just by having a foreign key to it. */
async function deleteUnusedSnapshots(db: Database, among: SQL | undefined): Promise<void> {
  const referrers = Object.values(schema).filter((value) => is(value, PgTable))
    .flatMap((table) => getTableConfig(table).foreignKeys.map((key) => key.reference()))
    .filter(({ foreignTable }) => foreignTable === snapshots).map(({ columns: [column] }) => column);
  const unused = referrers.map((column) =>
    notExists(db.select({ column }).from(column.table).where(eq(column, snapshots.id)))
  );
  await db.delete(snapshots).where(and(among, ...unused)).catch((error) => {
    // One of them has just been taken into use. The others can wait for the next round.
    if (!isLostRace(error)) throw error;
  });
}
