/**
 * Deletes layers from the object store. A layer goes only after many passes in a row in which no snapshot named it,
 * no node read from it and nobody published it, so that a use which one pass cannot see yet is seen by a later one.
 */
import { and, eq, gt, gte, inArray, ne, sql } from "drizzle-orm";
import type { LayerId } from "../../../vmm/layers/layer-id.ts";
import type { ObjectStore } from "../../../vmm/remote/object-store.ts";
import { LAYERS_PREFIX } from "../../../vmm/remote/stored-layers.ts";
import type { Database } from "../../db/database.ts";
import { snapshots, storedLayers } from "../../db/schema/index.ts";

export const GRACE_PASSES = 12;
const BATCH = 32;

/** For the layers that VMs read but no snapshot may name. Every node calls it far more often than the grace lasts. */
export async function keepStoredLayers(db: Database, inUse: readonly LayerId[]): Promise<void> {
  await db.update(storedLayers).set({ idlePasses: 0 }).where(and(
    sql`${storedLayers.id} = any(${`{${inUse.join(",")}}`}::text[])`,
    gt(storedLayers.idlePasses, 0),
    ne(storedLayers.state, "deleting"),
  ));
}

/** One pass. Returns how many layers it deleted. */
export async function collectStoredLayers(db: Database, store: ObjectStore): Promise<number> {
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

/** Whatever looks like a layer's id in a manifest counts, so that those of later releases are honoured too. */
async function countIdlePass(db: Database): Promise<void> {
  await db.execute(sql`
    with named as (select distinct (regexp_matches(manifest::text, '"([0-9a-f]{32})"', 'g'))[1] as id from ${snapshots}),
      verdict as (
        select layer.id, named.id is not null as is_named from ${storedLayers} layer left join named using (id))
    update ${storedLayers} layer
    set idle_passes = case when is_named and state <> 'deleting' then 0 else idle_passes + 1 end
    from verdict where verdict.id = layer.id and (not is_named or idle_passes > 0 or state = 'deleting')`);
}

/** The count starts again, so that another collector takes over only if this one has been gone for a whole grace. */
async function claim(db: Database): Promise<LayerId[]> {
  const isDue = gte(storedLayers.idlePasses, GRACE_PASSES);
  const due = db.select({ id: storedLayers.id }).from(storedLayers).where(isDue).limit(BATCH);
  const claimed = await db.update(storedLayers).set({ state: "deleting", idlePasses: 0 })
    .where(and(inArray(storedLayers.id, due), isDue)).returning();
  return claimed.map(({ id }) => id);
}
