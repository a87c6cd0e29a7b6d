import type { Context } from "hono";
import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import type { DeliveryRow, EventRow, WebhookRow } from "../../db/schema/index.ts";
import { headersOf } from "../../events/courier.ts";
import type { Events } from "../../events/events.ts";
import { deliveredForm, listedForm } from "../../events/forms.ts";
import type { AttemptCounts } from "../../events/webhooks.ts";
import { type ApiEnv, newRouter, type Router } from "../router.ts";

const DAY_MS = 86_400_000;

export function webhookRoutes(events: Events): Router {
  const router = newRouter();
  const named = (c: Context<ApiEnv>): [teamId: string, id: string] => [c.var.caller.teamId, c.req.param("webhookID")!];

  router.openapi(routes.createWebhookRoute, async (c) => {
    return c.json(webhookView(await events.webhooks.create(c.var.caller.teamId, c.req.valid("json"))), 201);
  });

  router.openapi(routes.listWebhooksRoute, async (c) => {
    return c.json((await events.webhooks.list(c.var.caller.teamId)).map(webhookView), 200);
  });

  router.openapi(routes.getWebhookRoute, async (c) => c.json(webhookView(await events.webhooks.get(...named(c))), 200));

  router.openapi(routes.updateWebhookRoute, async (c) => {
    return c.json(webhookView(await events.webhooks.update(...named(c), c.req.valid("json"))), 200);
  });

  router.openapi(routes.deleteWebhookRoute, async (c) => {
    await events.webhooks.delete(...named(c));
    return c.body(null, 200);
  });

  router.openapi(routes.listWebhookDeliveriesRoute, async (c) => {
    const { cursor: nextToken, orderAsc, ...filter } = c.req.valid("query");
    const webhook = await events.webhooks.get(...named(c));
    const page = await events.webhooks.deliveries(webhook, { ...filter, nextToken, order: orderAsc ? "asc" : "desc" });
    const data = page.items.map(({ delivery, event }) => deliveryView(webhook, delivery, event));
    return c.json({ data, nextCursor: page.nextToken ?? null }, 200);
  });

  router.openapi(routes.getWebhookStatsRoute, async (c) => {
    const query = c.req.valid("query");
    const end = new Date(query.end ?? Date.now());
    const start = new Date(query.start ?? end.getTime() - DAY_MS);
    const [all, ...hours] = await events.webhooks.countAttempts(await events.webhooks.get(...named(c)), start, end);
    const buckets = hours.map((counts) => ({ timestamp: new Date(counts.hour!).toISOString(), ...countsView(counts) }));
    return c.json({ ...countsView(all), buckets }, 200);
  });

  return router;
}

function webhookView({ id, teamId, name, createdAt, url, enabled, events }: WebhookRow): Schemas["Webhook"] {
  return { id, teamId, name, createdAt: createdAt.toISOString(), url, enabled, events };
}

function deliveryView(
  webhook: WebhookRow,
  delivery: DeliveryRow,
  event: EventRow,
): Schemas["WebhookDeliveries"]["data"][number] {
  const about = { eventId: event.id, eventType: listedForm(event).type, sandboxId: event.sandboxId! };
  const attempts = delivery.attempts.map((attempt) => ({
    ...{
      responseHttpStatusCode: null,
      responseHeaders: null,
      responseBody: null,
      errorMessage: null,
      errorClass: null,
    },
    ...attempt,
    ...about,
    teamId: webhook.teamId,
    webhookId: webhook.id,
    requestBody: deliveredForm(event),
    requestHeaders: JSON.stringify(headersOf(webhook.id, attempt.id)),
  }));
  return { ...about, nextAttemptAt: delivery.dueAt?.toISOString(), attempts };
}

function countsView(
  { total, failed, minimum, average, maximum }: AttemptCounts,
): Omit<Schemas["WebhookStats"], "buckets"> {
  return { total, failed, durationMs: { minimum, average, maximum } };
}
