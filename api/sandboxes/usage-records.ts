import { eq, sql } from "drizzle-orm";
import { MAX_SAMPLES, type UsageSample } from "../../vmm/index.ts";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import type { Database } from "../db/database.ts";
import { sandboxUsage } from "../db/schema/index.ts";

/** Keeps a sandbox's samples once the VM that they were taken of is gone. */
export class UsageRecords {
  readonly #turns = new KeyedLock();

  constructor(private readonly db: Database) {}

  async add(sandboxId: string, samples: UsageSample[]): Promise<void> {
    if (samples.length === 0) return;
    const newest = sql`jsonb_path_query_array(${sandboxUsage.samples} || excluded.samples, ${
      sql.raw(`'$[last - ${MAX_SAMPLES - 1} to last]'`)
    })`;
    await this.#turns.run(sandboxId, () =>
      this.db.insert(sandboxUsage).values({ sandboxId, samples })
        .onConflictDoUpdate({ target: sandboxUsage.sandboxId, set: { samples: newest } }));
  }

  async read(sandboxId: string): Promise<UsageSample[]> {
    const [row] = await this.#turns.run(
      sandboxId,
      () => this.db.select().from(sandboxUsage).where(eq(sandboxUsage.sandboxId, sandboxId)),
    );
    return row?.samples ?? [];
  }
}
