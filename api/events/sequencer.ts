import { isNull, sql } from "drizzle-orm";
import type { Database } from "../db/database.ts";
import { prepared } from "../db/prepared.ts";
import { deliveries, events, webhooks } from "../db/schema/index.ts";
import { EVENT_TYPES } from "./forms.ts";

/** "event" in ASCII. */
const SEQUENCER_LOCK = 0x6576656e74;
const AT_ONCE = 5000;

const firstUnplaced = prepared((db) =>
  db.select({ serial: events.serial }).from(events).where(isNull(events.position)).orderBy(events.serial).limit(1)
    .prepare("firstUnplaced")
);

/**
 * Gives the committed events their positions, and in the same commit their deliveries. Nodes take turns at this, so
 * positions appear in order, and the commits that write events need not wait for one another.
 */
export async function sequenceEvents(db: Database): Promise<void> {
  if ((await firstUnplaced(db).execute()).length === 0) return;
  await db.transaction(async (tx) => {
    await tx.execute(sql`select pg_advisory_xact_lock(${SEQUENCER_LOCK})`);
    await tx.execute(sql`
      with unplaced as (
        select serial, nextval('event_positions') as position
        from (select serial from ${events} where position is null order by serial limit ${AT_ONCE}) oldest
      ), placed as (
        update ${events} set position = unplaced.position from unplaced where events.serial = unplaced.serial
        returning events.serial, team_id, type, at
      )
      insert into ${deliveries} (webhook_id, event_serial)
      select webhooks.id, placed.serial from placed join ${webhooks} using (team_id)
      where enabled and created_at <= placed.at and ${
        JSON.stringify(EVENT_TYPES)
      }::text::jsonb ->> type = any(webhooks.events)`);
  });
}
