import { and, eq, gte, inArray, lt, or, type SQL, sql } from "drizzle-orm";
import { isIP } from "node:net";
import { type DenyList, isAddressDenied, parseOperatorPolicy } from "../../vmm/index.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import type { Database } from "../db/database.ts";
import { prepared } from "../db/prepared.ts";
import { deliveries, type DeliveryRow, type EventRow, events, type WebhookRow, webhooks } from "../db/schema/index.ts";
import { invalid, notFound } from "../errors.ts";
import { type Page, Pager, type PageRequest } from "../paging.ts";
import { deniedTarget } from "./courier.ts";
import { changesOf } from "./forms.ts";

const MAX_WEBHOOKS_PER_TEAM = 20;

export type WebhookRequest = Pick<WebhookRow, "name" | "url" | "events" | "signatureSecret"> & { enabled?: boolean };

export interface DeliveryFilter {
  start?: string;
  end?: string;
  deliveryStatus?: string[];
  eventType?: string[];
}

export interface AttemptCounts {
  /** Null for the whole period. */
  hour: string | null;
  total: number;
  failed: number;
  minimum: number;
  average: number;
  maximum: number;
}

const anyEnabled = prepared((db) =>
  db.select({ id: webhooks.id }).from(webhooks).where(eq(webhooks.enabled, true)).limit(1).prepare("anyEnabled")
);

/** A team's webhooks, and the log of what was sent to them. */
export class Webhooks {
  constructor(private readonly db: Database, private readonly denyList: DenyList) {}

  async create(teamId: string, request: WebhookRequest): Promise<WebhookRow> {
    this.#checkUrl(request.url);
    if (await this.db.$count(webhooks, eq(webhooks.teamId, teamId)) >= MAX_WEBHOOKS_PER_TEAM) {
      throw invalid(`The team has ${MAX_WEBHOOKS_PER_TEAM} webhooks, which is the limit`);
    }
    return (await this.db.insert(webhooks).values({ ...request, id: randomId(), teamId }).returning())[0];
  }

  /** Of any team. */
  async isAnyEnabled(): Promise<boolean> {
    return (await anyEnabled(this.db).execute()).length > 0;
  }

  list(teamId: string): Promise<WebhookRow[]> {
    return this.db.select().from(webhooks).where(eq(webhooks.teamId, teamId)).orderBy(webhooks.createdAt);
  }

  async get(teamId: string, id: string): Promise<WebhookRow> {
    return found(await this.db.select().from(webhooks).where(own(teamId, id)), id);
  }

  async update(teamId: string, id: string, changes: Partial<WebhookRequest>): Promise<WebhookRow> {
    if (changes.url !== undefined) this.#checkUrl(changes.url);
    return found(await this.db.update(webhooks).set({ ...changes, id }).where(own(teamId, id)).returning(), id);
  }

  async delete(teamId: string, id: string): Promise<void> {
    found(await this.db.delete(webhooks).where(own(teamId, id)).returning(), id);
  }

  async deliveries(
    { id }: WebhookRow,
    query: DeliveryFilter & PageRequest,
  ): Promise<Page<{ delivery: DeliveryRow; event: EventRow }>> {
    const { start, end, deliveryStatus = [], eventType = [] } = query;
    const pager = new Pager(query, events.at, events.id);
    const rows = await this.db.select({ delivery: deliveries, event: events }).from(deliveries)
      .innerJoin(events, eq(events.serial, deliveries.eventSerial))
      .where(and(
        eq(deliveries.webhookId, id),
        start ? gte(events.at, new Date(start)) : undefined,
        end ? lt(events.at, new Date(end)) : undefined,
        eventType.length > 0 ? inArray(events.type, changesOf(eventType)) : undefined,
        or(
          ...deliveryStatus.map((status) =>
            sql`${deliveries.attempts} @> ${JSON.stringify([{ status }])}::text::jsonb`
          ),
        ),
        pager.where,
      )).orderBy(...pager.orderBy).limit(pager.limit);
    return pager.page(rows, ({ event }) => [event.at, event.id]);
  }

  /** For the whole period, and then for each hour. */
  async countAttempts({ id }: WebhookRow, start: Date, end: Date): Promise<AttemptCounts[]> {
    return await this.db.execute(sql`
      select to_json(date_trunc('hour', timestamp)) as hour, count(*)::int as total,
        count(*) filter (where status = 'failed')::int as failed, coalesce(min("durationMs"), 0) as minimum,
        coalesce(avg("durationMs"), 0) as average, coalesce(max("durationMs"), 0) as maximum
      from ${deliveries}, jsonb_to_recordset(attempts) as attempt(timestamp timestamptz, status text, "durationMs" float8)
      where webhook_id = ${id} and timestamp >= ${start.toISOString()} and timestamp < ${end.toISOString()}
      group by rollup (date_trunc('hour', timestamp)) order by date_trunc('hour', timestamp) nulls first`) as never;
  }

  /** A name is checked at each delivery, since what it stands for can change. */
  #checkUrl(text: string): void {
    const url = URL.parse(text);
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw invalid("A webhook's url starts with http:// or https://, and holds no password");
    }
    const host = url.hostname.replace(/^\[|\]$/g, "");
    if (this.denyList !== "none" && isIP(host) && isAddressDenied(parseOperatorPolicy(this.denyList), host)) {
      throw deniedTarget(url.host);
    }
  }
}

function own(teamId: string, id: string): SQL | undefined {
  return and(eq(webhooks.teamId, teamId), eq(webhooks.id, id));
}

function found([row]: WebhookRow[], id: string): WebhookRow {
  if (!row) throw notFound("The webhook", id);
  return row;
}
