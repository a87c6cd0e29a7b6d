import { and, gt, type SQL, sql } from "drizzle-orm";
import { type LayerId, READABLE_VERSIONS } from "../../vmm/index.ts";
import type { Database } from "../db/database.ts";
import { snapshots } from "../db/schema/index.ts";

/** Few enough to be taken in within milliseconds. */
const ROWS_PER_QUERY = 500;

/**
 * The layers of the snapshots that match. Whatever looks like a layer's id counts, and no manifest is parsed, so that
 * a garbled one stops nothing and one of a later release is honoured too.
 */
export async function layersNamedBy(
  db: Database,
  which?: SQL,
  onUnreadable?: (snapshotId: string) => void,
): Promise<Set<LayerId>> {
  const { id, manifest } = snapshots;
  const isReadable = sql<boolean>`${manifest}->>'version' in ${READABLE_VERSIONS.map(String)}
    and jsonb_typeof(${manifest}->'disk'->'layers') = 'array'`;
  const named = new Set<LayerId>();
  for (let after = "";;) {
    const rows = await db.select({ id, json: sql<string>`${manifest}::text`, isReadable }).from(snapshots)
      .where(and(gt(id, after), which)).orderBy(id).limit(ROWS_PER_QUERY);
    for (const row of rows) {
      for (const layer of row.json.match(/\b[0-9a-f]{32}\b/g) ?? []) named.add(copyOf(layer));
      if (!row.isReadable) onUnreadable?.(row.id);
    }
    if (rows.length < ROWS_PER_QUERY) return named;
    after = rows.at(-1)!.id;
  }
}

/** A match is a view of its whole manifest, and would keep that in memory. */
function copyOf(text: string): string {
  return JSON.parse(`"${text}"`);
}
