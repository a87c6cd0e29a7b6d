import { inArray, sql } from "drizzle-orm";
import type { Database } from "../db/database.ts";
import { sandboxes, type SandboxRow } from "../db/schema/index.ts";

export const MAX_FAMILY_SIZE = 2000;

/** Sandboxes descend from one another through forks and through snapshots, always within one team. */
export class Families {
  constructor(private readonly db: Database) {}

  /** The sandbox's id, then its source's, and so on up. The last may have been forgotten. */
  async lineOf({ id }: SandboxRow): Promise<string[]> {
    const line = await this.db.execute<{ id: string }>(sql`
      with recursive line as (
        select ${id}::text as id, 0 as height
        union all select source_id, height + 1 from line join ${sandboxes} using (id) where source_id is not null
      ) select id from line order by height`);
    return line.map(({ id }) => id);
  }

  /** Oldest first. Of a family that is too large, those nearest to its root. */
  async membersOf(row: SandboxRow): Promise<{ rows: SandboxRow[]; isWhole: boolean }> {
    const rootId = (await this.lineOf(row)).at(-1);
    // PostgreSQL works through the tree level by level, and stops at the limit.
    const ids = sql`(
      with recursive family as (
        select ${rootId}::text as id union all select child.id from family join ${sandboxes} child on child.source_id = family.id
      ) select id from family limit ${MAX_FAMILY_SIZE + 1}
    )`;
    const rows = await this.db.select().from(sandboxes).where(inArray(sandboxes.id, ids)).orderBy(
      sandboxes.startedAt,
      sandboxes.id,
    );
    return { rows: rows.slice(0, MAX_FAMILY_SIZE), isWhole: rows.length <= MAX_FAMILY_SIZE };
  }
}
