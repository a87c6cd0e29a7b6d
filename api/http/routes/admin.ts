import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import type { Builds } from "../../builds/builds.ts";
import type { GarbageCollector } from "../../collection/collector.ts";
import type { Inventory } from "../../collection/inventory.ts";
import type { ApiKeyRow } from "../../db/schema/index.ts";
import type { Events } from "../../events/events.ts";
import type { Monitor } from "../../monitoring/monitor.ts";
import type { Teams } from "../../teams/teams.ts";
import { newRouter, type Router } from "../router.ts";

interface AdminParts {
  teams: Teams;
  events: Events;
  builds: Builds;
  collector: GarbageCollector;
  inventory: Inventory;
  monitor: Monitor;
}

export function adminRoutes({ teams, events, builds, collector, inventory, monitor }: AdminParts): Router {
  const router = newRouter();

  router.openapi(routes.listApiKeysRoute, async (c) => c.json((await teams.listKeys()).map(keyView), 200));

  router.openapi(routes.createApiKeyRoute, async (c) => {
    const { name, team = c.var.caller.teamId, admin } = c.req.valid("json");
    const created = await teams.createKey({ name, teamId: team, admin });
    return c.json({ ...keyView(created), key: created.key }, 201);
  });

  router.openapi(routes.deleteApiKeyRoute, async (c) => {
    await teams.deleteKey(c.req.valid("param").apiKeyID);
    return c.body(null, 204);
  });

  router.openapi(routes.collectGarbageRoute, async (c) => {
    const collected = await collector.collect();
    await events.recordAdminAction("garbage.collected", { message: `Removed ${collected.layersRemoved} layers` });
    return c.json(collected, 200);
  });

  router.openapi(routes.getStorageRoute, async (c) => c.json(await inventory.storage(), 200));

  router.openapi(routes.pruneBuildCacheRoute, async (c) => {
    await builds.pruneCache(new Date(Date.now() - c.req.valid("query").unusedSeconds * 1000));
    await events.recordAdminAction("build_cache.pruned", { message: "Pruned the build cache" });
    return c.json(await collector.collect(), 200);
  });

  router.openapi(routes.getMetricsRoute, async (c) => c.text(await monitor.render(), 200));

  return router;
}

function keyView({ id, name, teamId, admin, createdAt }: ApiKeyRow): Schemas["ApiKey"] {
  return { id, name, team: teamId, admin, createdAt: createdAt.toISOString() };
}
