import { desc, eq, sql } from "drizzle-orm";
import { type EgressEntry, MAX_EGRESS_ENTRIES } from "../../vmm/index.ts";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import { type Database, isOutage } from "../db/database.ts";
import { egressEntries, type EgressRow, sandboxes } from "../db/schema/index.ts";

/** While the database is away. Beyond that, new entries are dropped. */
const MAX_WAITING = 100_000;
const WRITTEN_AT_ONCE = 2000;

/** Where each sandbox has tried to go. Entries wait here and are written in batches, off any request's path. */
export class EgressRecords {
  readonly #waiting: (EgressEntry & { sandboxId: string })[] = [];
  readonly #lock = new KeyedLock();

  constructor(private readonly db: Database) {}

  add(sandboxId: string, entries: EgressEntry[]): void {
    if (this.#waiting.length < MAX_WAITING) this.#waiting.push(...entries.map((entry) => ({ ...entry, sandboxId })));
  }

  /** The latest first. */
  async read(sandboxId: string): Promise<{ entries: EgressRow[]; isFull: boolean }> {
    await this.flush();
    const entries = await this.db.select().from(egressEntries).where(eq(egressEntries.sandboxId, sandboxId))
      .orderBy(desc(egressEntries.lastAt));
    return { entries, isFull: entries.length >= MAX_EGRESS_ENTRIES };
  }

  flush(): Promise<void> {
    return this.#lock.run("flush", async () => {
      while (this.#waiting.length > 0) {
        const batch = this.#waiting.splice(0, WRITTEN_AT_ONCE);
        await this.#write(JSON.stringify(batch)).catch((error) => {
          if (isOutage(error)) this.#waiting.unshift(...batch);
          throw error;
        });
      }
    });
  }

  /** Known events are counted on, and new ones are added while their sandbox has room. */
  async #write(batch: string): Promise<void> {
    await this.db.execute(sql`
      with batch as (
        select "sandboxId" as sandbox_id, event, sum(count) as count, to_timestamp(max("lastAtMs") / 1000) as last_at
        from jsonb_to_recordset(${batch}::text::jsonb) as b("sandboxId" text, event jsonb, count int8, "lastAtMs" float8)
        where exists (select from ${sandboxes} where id = "sandboxId") group by 1, 2
      ), held as (
        select sandbox_id, count(*) from ${egressEntries} where sandbox_id in (select sandbox_id from batch) group by 1
      ), numbered as (
        select batch.*, known.count is not null as is_known, coalesce(held.count, 0)
          + row_number() over (partition by sandbox_id, known.count is null order by batch.last_at) as place
        from batch left join ${egressEntries} known using (sandbox_id, event) left join held using (sandbox_id)
      )
      insert into ${egressEntries} as former (sandbox_id, event, count, last_at)
      select sandbox_id, event, count, last_at from numbered where is_known or place <= ${MAX_EGRESS_ENTRIES}
      on conflict (sandbox_id, event) do update
      set count = former.count + excluded.count, last_at = greatest(former.last_at, excluded.last_at)`);
  }
}
