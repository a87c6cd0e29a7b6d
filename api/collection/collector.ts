import { and, eq, inArray, is, isNull, notExists, or, type SQL } from "drizzle-orm";
import { getTableConfig, PgTable } from "drizzle-orm/pg-core";
import type { Logger } from "pino";
import type { Collected, Host } from "../../vmm/index.ts";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import { type Database, isLostRace } from "../db/database.ts";
import * as schema from "../db/schema/index.ts";
import { builds, sandboxes, snapshots } from "../db/schema/index.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";
import { layersNamedBy } from "./named-layers.ts";

export interface CollectorParts {
  db: Database;
  host: Host;
  sandboxes: Sandboxes;
  cluster: { isFirst: boolean };
  nodeId: string;
  log: Logger;
}

/** Frees what nothing refers to: first rows, then the layers that only those rows named. */
export class GarbageCollector {
  readonly #turns = new KeyedLock();
  readonly #unreadable = new Set<string>();

  constructor(private readonly parts: CollectorParts) {}

  collect(): Promise<Collected> {
    const { db, host, nodeId } = this.parts;
    return this.#turns.run("collection", async () => {
      // In a cluster one node goes through every row, and the others only through their own.
      const { isFirst } = this.parts.cluster;
      if (isFirst) await this.parts.sandboxes.upkeep.endOverdue().then(() => this.parts.sandboxes.forgetEnded());
      await deleteUnusedSnapshots(db, isFirst ? undefined : eq(snapshots.nodeId, nodeId));
      return host.collect(() => layersNamedBy(db, neededHere(db, nodeId), (id) => this.#warnOnce(id)));
    });
  }

  #warnOnce(snapshotId: string): void {
    if (this.#unreadable.has(snapshotId)) return;
    this.#unreadable.add(snapshotId);
    this.parts.log.warn(
      { snapshotId },
      "A manifest is garbled or from a later release. The layers that it names are kept.",
    );
  }
}

/** Leaves out what other nodes have uploaded, except the templates that are in use here. */
function neededHere(db: Database, nodeId: string): SQL | undefined {
  const templatesHere = db.select({ id: sandboxes.templateId }).from(sandboxes).where(eq(sandboxes.nodeId, nodeId));
  // Not correlated: the planner would take that for costly, and spend far longer compiling each page than reading it.
  const isUsedHere = inArray(
    snapshots.id,
    db.select({ id: builds.snapshotId }).from(builds).where(inArray(builds.templateId, templatesHere)),
  );
  return or(eq(snapshots.nodeId, nodeId), isNull(snapshots.uploadedAt), isUsedHere);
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
