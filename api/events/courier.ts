/** Sends each due delivery to its webhook, at least once. Every webhook has a loop of its own, so none waits for another. */
import { and, eq, exists, inArray, lte, type SQL, sql } from "drizzle-orm";
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import type { Logger } from "pino";
import { type DenyList, GuardedHttp } from "../../vmm/index.ts";
import { messageOf, VmmError } from "../../vmm/sys/errors.ts";
import type { HttpResponse } from "../../vmm/sys/http.ts";
import type { Database } from "../db/database.ts";
import {
  deliveries,
  type DeliveryAttempt,
  type EventRow,
  events,
  type WebhookRow,
  webhooks,
} from "../db/schema/index.ts";
import { deliveredForm } from "./forms.ts";

const TIMEOUT_MS = 10_000;
/** After this, an attempt is taken to have died with its node. */
const CLAIM_SECONDS = 20;
/** The wait after each failed attempt. */
const RETRY_SECONDS = [1, 10, 60, 300, 1800, 7200, 21_600];
const SENT_AT_ONCE = 16;
const KEPT_ANSWER_BYTES = 1024;

/** E2B's: a plain hash, not an HMAC. */
export function signatureOf(secret: string, body: string): string {
  return createHash("sha256").update(secret + body).digest("base64").replace(/=+$/, "");
}

export function headersOf(webhookId: string, attemptId: string): Record<string, string> {
  return {
    "content-type": "application/json",
    "e2b-webhook-id": webhookId,
    "e2b-delivery-id": attemptId,
    "e2b-signature-version": "v1",
  };
}

export function deniedTarget(host: string): VmmError {
  return new VmmError(
    "forbidden",
    `${host} is at an address that this server denies. BROOD_ALLOWED_RANGES can open it`,
  );
}

export class Courier implements AsyncDisposable {
  readonly #http: GuardedHttp;
  readonly #loops = new Map<string, Promise<void>>();
  readonly #stopped = new AbortController();

  constructor(private readonly db: Database, denyList: DenyList, private readonly log: Logger) {
    this.#http = new GuardedHttp(denyList, TIMEOUT_MS, deniedTarget);
  }

  async startDue(): Promise<void> {
    const hasDue = exists(this.db.select().from(deliveries).where(dueFor(webhooks.id)));
    for (
      const { id } of await this.db.select({ id: webhooks.id }).from(webhooks).where(and(webhooks.enabled, hasDue))
    ) {
      if (this.#loops.has(id)) continue;
      const loop = this.#sendDue(id).catch((err) =>
        this.log.warn({ err, webhookId: id }, "Cannot deliver to a webhook")
      );
      this.#loops.set(id, loop.finally(() => this.#loops.delete(id)));
    }
  }

  /** What is cut short here is sent again. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#stopped.abort();
    await Promise.all(this.#loops.values());
    this.#http.close();
  }

  async #sendDue(id: string): Promise<void> {
    const { db } = this;
    while (!this.#stopped.signal.aborted) {
      const [webhook] = await db.select().from(webhooks).where(and(eq(webhooks.id, id), webhooks.enabled));
      if (!webhook) return;
      const due = db.select({ serial: deliveries.eventSerial }).from(deliveries).where(dueFor(id))
        .orderBy(deliveries.dueAt, deliveries.eventSerial).limit(SENT_AT_ONCE).for("update", { skipLocked: true });
      const claimed = await db.update(deliveries).set({ dueAt: inSeconds(CLAIM_SECONDS) })
        .where(and(eq(deliveries.webhookId, id), inArray(deliveries.eventSerial, due))).returning();
      if (claimed.length === 0) return;
      const failures = new Map(claimed.map(({ eventSerial, attempts }) => [eventSerial, attempts.length]));
      const rows = await db.select().from(events).where(inArray(events.serial, [...failures.keys()])).orderBy(
        events.serial,
      );
      await Promise.all(rows.map((event) => this.#deliver(webhook, event, failures.get(event.serial)!)));
    }
  }

  async #deliver(webhook: WebhookRow, event: EventRow, failures: number): Promise<void> {
    const [id, timestamp, startedMs] = [crypto.randomUUID(), new Date().toISOString(), performance.now()];
    const outcome = await this.#post(webhook, id, deliveredForm(event));
    if (this.#stopped.signal.aborted && outcome.status === "failed") return;
    const durationMs = Math.round(performance.now() - startedMs);
    const attempt: DeliveryAttempt = { id, timestamp, durationMs, requestUrl: webhook.url, ...outcome };
    const waitSeconds = outcome.status === "failed" ? RETRY_SECONDS.at(failures) : undefined;
    await this.db.update(deliveries).set({
      attempts: sql`${deliveries.attempts} || ${JSON.stringify([attempt])}::text::jsonb`,
      dueAt: waitSeconds ? inSeconds(waitSeconds) : null,
    }).where(and(eq(deliveries.webhookId, webhook.id), eq(deliveries.eventSerial, event.serial)));
  }

  async #post(
    webhook: WebhookRow,
    attemptId: string,
    body: string,
  ): Promise<Omit<DeliveryAttempt, "id" | "timestamp" | "durationMs" | "requestUrl">> {
    const headers = {
      ...headersOf(webhook.id, attemptId),
      "e2b-signature": signatureOf(webhook.signatureSecret, body),
    };
    const request = { method: "POST", headers, body, timeoutMs: TIMEOUT_MS, signal: this.#stopped.signal };
    try {
      const response = await this.#http.send(new URL(webhook.url), request);
      const answer = { responseHttpStatusCode: response.status, responseBody: await startOf(response) };
      if (response.status >= 200 && response.status < 300) return { status: "success", ...answer };
      return { status: "failed", ...answer, errorClass: "http_error", errorMessage: `It answered ${response.status}` };
    } catch (error) {
      return { status: "failed", errorClass: classOf(error), errorMessage: messageOf(error) };
    }
  }
}

function dueFor(webhookId: string | typeof webhooks.id): SQL | undefined {
  return and(eq(deliveries.webhookId, webhookId), lte(deliveries.dueAt, sql`now()`));
}

function inSeconds(seconds: number): SQL {
  return sql`now() + make_interval(secs => ${seconds})`;
}

async function startOf({ body }: HttpResponse): Promise<string> {
  let start = Buffer.alloc(0);
  for await (const chunk of body) if ((start = Buffer.concat([start, chunk])).length >= KEPT_ANSWER_BYTES) break;
  // PostgreSQL cannot store a NUL.
  return start.toString("utf8", 0, KEPT_ANSWER_BYTES).replaceAll("\0", "\uFFFD");
}

function classOf(error: unknown): DeliveryAttempt["errorClass"] {
  if (error instanceof VmmError && error.code === "forbidden") return "request_error";
  if (/getaddrinfo/.test(messageOf(error))) return "dns_error";
  return /no answer for/.test(messageOf(error)) ? "timeout" : "transport_error";
}
