import { and, asc, desc, eq, gt, inArray, isNotNull, isNull, lt, lte, max, or, type SQL, sql } from "drizzle-orm";
import { EventEmitter, once } from "node:events";
import type { Logger } from "pino";
import type { DenyList } from "../../vmm/index.ts";
import { runAllPeriodically } from "../../vmm/sys/periodic.ts";
import type { Database } from "../db/database.ts";
import { type EventData, type EventRow, events } from "../db/schema/index.ts";
import { Courier } from "./courier.ts";
import { changesOf } from "./forms.ts";
import { type AdminAction, recordAdminAction } from "./recording.ts";
import { sequenceEvents } from "./sequencer.ts";
import { Webhooks } from "./webhooks.ts";

const TICK_MS = 200;
/** With nobody waiting for the events written here, only a retry or a crashed node's events can be late. */
const QUIET_TICK_MS = 2000;
const READ_AT_ONCE = 500;
const EXPIRED_AT_ONCE = 10_000;

export interface EventFilter {
  /** Without it, every team's. */
  teamId?: string;
  sandboxId?: string;
  types?: readonly string[];
}

export interface EventRange {
  offset: number;
  limit: number;
  orderAsc?: boolean;
}

export interface EventSettings {
  retentionMs: number;
  denyList: DenyList;
}

/** The owner of events once they are written: their order, their readers, webhooks and their expiry. */
export class Events {
  readonly webhooks: Webhooks;
  readonly #courier: Courier;
  readonly #ticks = new EventEmitter().setMaxListeners(0);
  #lastPosition = 0;
  #nextTickAtMs = 0;
  #hasWebhooks = true;

  constructor(private readonly db: Database, private readonly settings: EventSettings, private readonly log: Logger) {
    this.#courier = new Courier(db, settings.denyList, log);
    this.webhooks = new Webhooks(db, settings.denyList);
  }

  /** For an action that is no single commit. */
  async recordAdminAction(action: AdminAction, data: EventData): Promise<void> {
    await recordAdminAction(this.db, action, data);
  }

  /** Says that an event has just been committed, so that it is passed on soon. */
  notice(): void {
    if (this.#hasWebhooks) this.#nextTickAtMs = 0;
  }

  list(filter: EventFilter, range: EventRange): Promise<EventRow[]> {
    return this.#page(matching(filter), range);
  }

  listAdminActions(range: EventRange): Promise<EventRow[]> {
    return this.#page(isNull(events.teamId), range);
  }

  /** All that is committed by now comes at or before it. */
  async presentPosition(): Promise<number> {
    await sequenceEvents(this.db);
    return await this.#readLastPosition();
  }

  /** The events after a position, in batches as they come. A batch may be empty, so the caller regularly has a turn. */
  async *follow(
    filter: EventFilter & { withAdminActions: boolean },
    after: number,
    signal: AbortSignal,
  ): AsyncGenerator<EventRow[]> {
    const wanted = or(matching(filter), filter.withAdminActions ? isNull(events.teamId) : undefined);
    while (await once(this.#ticks, "tick", { signal }).then(() => true, () => false)) {
      do {
        const last = this.#lastPosition;
        const rows = last <= after ? [] : await this.db.select().from(events)
          .where(and(gt(events.position, after), lte(events.position, last), wanted))
          .orderBy(events.position).limit(READ_AT_ONCE);
        after = rows.length === READ_AT_ONCE ? rows.at(-1)!.position! : Math.max(after, last);
        yield rows;
      } while (after < this.#lastPosition);
    }
  }

  startTasks(): AsyncDisposable {
    const tasks = new AsyncDisposableStack();
    tasks.use(this.#courier);
    tasks.use(runAllPeriodically(this.log, [
      ["pass events on", TICK_MS, () => this.#tick()],
      ["expire events", Math.min(60_000, Math.max(1000, this.settings.retentionMs)), () => this.#expire()],
    ]));
    return tasks;
  }

  async #tick(): Promise<void> {
    const hasReaders = this.#ticks.listenerCount("tick") > 0;
    if (!hasReaders && Date.now() < this.#nextTickAtMs) return;
    this.#nextTickAtMs = Date.now() + QUIET_TICK_MS;
    await sequenceEvents(this.db);
    if (hasReaders) {
      this.#lastPosition = await this.#readLastPosition();
      this.#ticks.emit("tick");
    }
    this.#hasWebhooks = await this.webhooks.isAnyEnabled();
    if (this.#hasWebhooks) await this.#courier.startDue();
  }

  async #readLastPosition(): Promise<number> {
    const [{ last }] = await this.db.select({ last: max(events.position) }).from(events);
    return last ?? 0;
  }

  async #expire(): Promise<void> {
    const old = this.db.select({ serial: events.serial }).from(events)
      .where(lt(events.at, new Date(Date.now() - this.settings.retentionMs))).limit(EXPIRED_AT_ONCE);
    const deleteSome = (): Promise<unknown[]> =>
      this.db.delete(events).where(inArray(events.serial, old)).returning({ _: sql`1` });
    while ((await deleteSome()).length === EXPIRED_AT_ONCE);
  }

  #page(where: SQL | undefined, { offset, limit, orderAsc }: EventRange): Promise<EventRow[]> {
    return this.db.select().from(events).where(where).orderBy((orderAsc ? asc : desc)(events.serial)).offset(offset)
      .limit(limit);
  }
}

function matching({ teamId, sandboxId, types = [] }: EventFilter): SQL | undefined {
  return and(
    teamId === undefined ? isNotNull(events.teamId) : eq(events.teamId, teamId),
    sandboxId === undefined ? undefined : eq(events.sandboxId, sandboxId),
    types.length > 0 ? inArray(events.type, changesOf(types)) : undefined,
  );
}
