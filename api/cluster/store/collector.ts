/**
 * Deletes layers from the object store. A layer goes only after many passes in a row in which no snapshot named it,
 * no node read from it and nobody published it, so that a use which one pass cannot see yet is seen by a later one.
 */
import { and, eq, gt, gte, inArray, ne, type SQL, sql } from "drizzle-orm";
import { type LayerId, LAYERS_PREFIX, type ObjectStore } from "../../../vmm/index.ts";
import { layersNamedBy } from "../../collection/named-layers.ts";
import type { Database } from "../../db/database.ts";
import { storedLayers } from "../../db/schema/index.ts";
import { assertBucketIsOursAlone } from "./bucket-marks.ts";

export const GRACE_PASSES = 12;
const CONCURRENT_DELETES = 32;
const PAGE = 2000;

/** For the layers that VMs read but no snapshot may name. Every node calls it far more often than the grace lasts. */
export async function keepStoredLayers(db: Database, inUse: readonly LayerId[]): Promise<void> {
  if (inUse.length === 0) return;
  await db.update(storedLayers).set({ idlePasses: 0 })
    .where(and(isAmong(inUse), gt(storedLayers.idlePasses, 0), ne(storedLayers.state, "deleting")));
}

/** One pass. Returns how many layers it deleted. */
export async function collectStoredLayers(db: Database, store: ObjectStore): Promise<number> {
  await assertBucketIsOursAlone(db, store);
  await countIdlePass(db);
  let deleted = 0;
  for (let ids; (ids = await claim(db)).length > 0; deleted += ids.length) {
    try {
      await Promise.all(ids.map((id) => store.delete(LAYERS_PREFIX + id)));
    } catch (error) {
      await db.update(storedLayers).set({ idlePasses: GRACE_PASSES }).where(inArray(storedLayers.id, ids));
      throw error;
    }
    await db.delete(storedLayers).where(and(inArray(storedLayers.id, ids), eq(storedLayers.state, "deleting")));
  }
  return deleted;
}

async function countIdlePass(db: Database): Promise<void> {
  const named = await layersNamedBy(db);
  const page = (after: string) =>
    db.select().from(storedLayers).where(gt(storedLayers.id, after)).orderBy(storedLayers.id).limit(PAGE);
  for await (const rows of inPages(page)) {
    const isUsed = ({ id, state }: typeof rows[0]): boolean => named.has(id) && state !== "deleting";
    const [used, idle] = [rows.filter(isUsed), rows.filter((row) => !isUsed(row))];
    await keepStoredLayers(db, used.filter((row) => row.idlePasses > 0).map((row) => row.id));
    if (idle.length === 0) continue;
    await db.update(storedLayers).set({ idlePasses: sql`${storedLayers.idlePasses} + 1` }).where(
      isAmong(idle.map((row) => row.id)),
    );
  }
}

/** One query over a large cluster's rows would outlast the time limit on queries. */
async function* inPages<Row extends { id: string }>(page: (after: string) => Promise<Row[]>): AsyncGenerator<Row[]> {
  for (let rows = await page(""); rows.length > 0; rows = await page(rows.at(-1)!.id)) yield rows;
}

/** As one parameter, of which a query may have only so many. */
function isAmong(ids: readonly LayerId[]): SQL {
  return sql`${storedLayers.id} = any(${`{${ids.join(",")}}`}::text[])`;
}

/** The count starts again, so that another collector takes over only if this one has been gone for a whole grace. */
async function claim(db: Database): Promise<LayerId[]> {
  const isDue = gte(storedLayers.idlePasses, GRACE_PASSES);
  const due = db.select({ id: storedLayers.id }).from(storedLayers).where(isDue).limit(CONCURRENT_DELETES);
  const claimed = await db.update(storedLayers).set({ state: "deleting", idlePasses: 0 })
    .where(and(inArray(storedLayers.id, due), isDue)).returning();
  return claimed.map(({ id }) => id);
}
