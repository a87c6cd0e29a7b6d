import { and, eq, inArray, is, isNull, notExists, or, type SQL } from "drizzle-orm";
import { getTableConfig, PgTable } from "drizzle-orm/pg-core";
import { type Collected, type Host, type LayerId, layersOf, parseManifest } from "../../vmm/index.ts";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import { type Database, isLostRace } from "../db/database.ts";
import * as schema from "../db/schema/index.ts";
import { builds, sandboxes, snapshots } from "../db/schema/index.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";

export interface CollectorParts {
  db: Database;
  host: Host;
  sandboxes: Sandboxes;
  cluster: { isFirst: boolean };
  nodeId: string;
}

/** Frees what nothing refers to: first rows, then the layers that only those rows named. */
export class GarbageCollector {
  readonly #turns = new KeyedLock();

  constructor(private readonly parts: CollectorParts) {}

  collect(): Promise<Collected> {
    const { db, host, nodeId } = this.parts;
    return this.#turns.run("collection", async () => {
      // In a cluster one node goes through every row, and the others only through their own.
      const { isFirst } = this.parts.cluster;
      if (isFirst) await this.parts.sandboxes.forgetEnded();
      await deleteUnusedSnapshots(db, isFirst ? undefined : eq(snapshots.nodeId, nodeId));
      return host.collect(() => recordedLayers(db, nodeId));
    });
  }
}

/**
 * Leaves out what other nodes have uploaded, except the templates that are in use here.
 * Fails on a manifest that this release cannot read, rather than collect what it may name.
 */
async function recordedLayers(db: Database, nodeId: string): Promise<LayerId[]> {
  const usedHere = db.select({ id: sandboxes.templateId }).from(sandboxes).where(eq(sandboxes.nodeId, nodeId));
  const builtFor = db.select({ id: builds.snapshotId }).from(builds).where(inArray(builds.templateId, usedHere));
  const rows = await db.select({ manifest: snapshots.manifest }).from(snapshots)
    .where(or(eq(snapshots.nodeId, nodeId), isNull(snapshots.uploadedAt), inArray(snapshots.id, builtFor)));
  return rows.flatMap(({ manifest }) => layersOf(parseManifest(manifest)));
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
