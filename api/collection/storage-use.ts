/** Who needs which bytes of the disk. Layers are shared, so it is worked out from the manifests. */
import { and, eq, isNull, type SQL, sql } from "drizzle-orm";
import { type Host, isLayerId } from "../../vmm/index.ts";
import { ifExists } from "../../vmm/sys/files.ts";
import type { Database } from "../db/database.ts";
import { snapshots } from "../db/schema/index.ts";
import { BUILT_IN_TEAM } from "../templates/names.ts";

const MEASURED_AT_ONCE = 200;
const MAX_LISTED = 100;

export interface Use {
  kind: "sandbox" | "snapshot" | "template" | "volume" | "build_cache";
  bytes: number;
  /** What nothing else needs. */
  freeableBytes: number;
}

export interface StorageReport {
  totalBytes: number;
  kinds: (Use & { count: number })[];
  largest: (Use & { id: string; team: string; name?: string })[];
}

/** `needs` has a row for each owner and each piece that it needs: a layer, or a shared volume's file. */
const NEEDS: SQL = sql`
  owners as (
    select 'sandbox' as kind, id, alias as name, team_id as team, snapshot_id from sandboxes where snapshot_id is not null
    union all select kind, templates.id, name, team_id, snapshot_id from templates join builds on template_id = templates.id
    union all select 'volume', id, name, team_id, snapshot_id from volumes
    union all select 'build_cache', team_id, null, team_id, snapshot_id from build_cache
  ), needs as (
    select distinct kind, owners.id, name, team, key as piece
    from owners join snapshots on snapshots.id = snapshot_id, jsonb_each_text(layer_bytes)
    union all select 'volume', id, name, team_id, id from volumes where mode = 'shared' and deleted_at is null
  ), pieces as (
    select key as piece, max(value::int8) as bytes from snapshots, jsonb_each_text(layer_bytes) group by 1
    union all select id, size_mb * 1048576::int8 from volumes where mode = 'shared'
  )`;

/** Records the layers' sizes for some of this node's new snapshots. Says whether that was all of them. */
export async function measureSnapshots(db: Database, { layers }: Host, nodeId: string): Promise<boolean> {
  const rows = await db.select({ id: snapshots.id, json: sql<string>`${snapshots.manifest}::text` }).from(snapshots)
    .where(and(eq(snapshots.nodeId, nodeId), isNull(snapshots.layerBytes))).limit(MEASURED_AT_ONCE);
  if (rows.length === 0) return true;
  const measured: Record<string, Record<string, number>> = {};
  for (const { id, json } of rows) {
    measured[id] = {};
    // As the collector does, so that a garbled manifest stops nothing.
    for (const layer of json.split("\"").filter(isLayerId)) {
      measured[id][layer] = ((await ifExists(Deno.stat(layers.path(layer))))?.blocks ?? 0) * 512;
    }
  }
  await db.execute(sql`
    update snapshots set layer_bytes = value from jsonb_each(${JSON.stringify(measured)}::text::jsonb) where id = key`);
  return rows.length < MEASURED_AT_ONCE;
}

export async function reportStorage(db: Database): Promise<StorageReport> {
  const [{ report }] = await db.execute<{ report: StorageReport }>(sql`
    with ${NEEDS}, shares as (
      select piece, bytes, count(*) as owner_count, count(distinct kind) as kind_count
      from needs join pieces using (piece) group by 1, 2
    ), kinds as (
      select kind, (select count(distinct id) from needs where needs.kind = used.kind) as count, sum(bytes) as bytes,
        coalesce(sum(bytes) filter (where kind_count = 1), 0) as "freeableBytes"
      from (select distinct kind, piece from needs) used join shares using (piece) group by kind order by kind
    ), largest as (
      select kind, id, name, team, sum(bytes) as bytes, coalesce(sum(bytes) filter (where owner_count = 1), 0) as "freeableBytes"
      from needs join shares using (piece) group by 1, 2, 3, 4 order by 6 desc, 5 desc limit ${MAX_LISTED}
    )
    select json_strip_nulls(json_build_object(
      'totalBytes', (select coalesce(sum(bytes), 0) from shares),
      'kinds', (select coalesce(json_agg(kinds), '[]') from kinds),
      'largest', (select coalesce(json_agg(largest), '[]') from largest)
    )) as report`);
  return report;
}

/** A team is not charged for the layers of the built-in templates. */
export async function measureTeams(db: Database): Promise<void> {
  await db.execute(sql`
    with ${NEEDS}, charged as (
      select distinct team, piece from needs
      where team <> '' and not exists (select from needs built_in where built_in.piece = needs.piece and built_in.team = ${BUILT_IN_TEAM})
    )
    insert into teams (id, stored_bytes)
    select team, sum(bytes) from (select team, bytes from charged join pieces using (piece) union all select id, 0 from teams) parts
    group by team order by team
    on conflict (id) do update set stored_bytes = excluded.stored_bytes where teams.stored_bytes <> excluded.stored_bytes`);
}
