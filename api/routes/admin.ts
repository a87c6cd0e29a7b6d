import { eq, sql } from "drizzle-orm";
import type { Schemas } from "../../openapi/client.ts";
import * as routes from "../../openapi/generated/routes.ts";
import { hashApiKey, newApiKey, requireAdmin } from "../auth.ts";
import { collectGarbage } from "../collection.ts";
import { type ApiKeyRow, apiKeys } from "../db/schema/index.ts";
import { notFound } from "../errors.ts";
import { takeReadings } from "../readings.ts";
import { newRouter, type Router } from "../router.ts";
import type { Services } from "../services.ts";

export function adminRoutes(services: Services): Router {
  const { db, telemetry } = services;
  const router = newRouter();
  for (const path of ["/api-keys/*", "/gc", "/metrics"]) {
    router.use(path, (c, next) => {
      requireAdmin(c.var.caller);
      return next();
    });
  }

  router.openapi(routes.listApiKeysRoute, async (c) => {
    return c.json((await db.select().from(apiKeys).orderBy(apiKeys.createdAt)).map(keyView), 200);
  });

  router.openapi(routes.createApiKeyRoute, async (c) => {
    const { name, team = c.var.caller.teamId, admin } = c.req.valid("json");
    const key = newApiKey();
    const [row] = await db.insert(apiKeys).values({ name, teamId: team, admin, hash: hashApiKey(key) }).returning();
    return c.json({ ...keyView(row), key }, 201);
  });

  router.openapi(routes.deleteApiKeyRoute, async (c) => {
    const { apiKeyID } = c.req.valid("param");
    const deleted = await db.delete(apiKeys).where(eq(sql`${apiKeys.id}::text`, apiKeyID)).returning();
    if (deleted.length === 0) throw notFound("The API key", apiKeyID);
    return c.body(null, 204);
  });

  router.openapi(routes.collectGarbageRoute, async (c) => c.json(await collectGarbage(services), 200));

  router.openapi(
    routes.getMetricsRoute,
    async (c) => c.text(await telemetry.render(await takeReadings(services)), 200),
  );

  return router;
}

function keyView({ id, name, teamId, admin, createdAt }: ApiKeyRow): Schemas["ApiKey"] {
  return { id, name, team: teamId, admin, createdAt: createdAt.toISOString() };
}
