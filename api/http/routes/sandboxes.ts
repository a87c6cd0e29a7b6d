import * as routes from "../../../openapi/generated/routes.ts";
import { settleAll } from "../../../vmm/sys/settle.ts";
import type { Sandboxes } from "../../sandboxes/sandboxes.ts";
import { itemsOf, newRouter, type Router, sandboxKey } from "../router.ts";
import { connectionView, detailView, listedView } from "../views/sandboxes.ts";

export function sandboxRoutes(sandboxes: Sandboxes, domain: string): Router {
  const router = newRouter();

  for (const route of [routes.createSandboxV2Route, routes.createSandboxRoute, routes.createColdSandboxRoute]) {
    router.openapi(route as typeof routes.createSandboxRoute, async (c) => {
      const body = c.req.valid("json");
      // The newest route has no such field, and the others go without a token only when asked to.
      const secure = body.secure ?? true;
      const idempotencyKey = c.req.valid("header")["Idempotency-Key"];
      const row = await sandboxes.create({ caller: c.var.caller, body, secure, idempotencyKey });
      c.header("X-AgentENV-Sandbox-Id", row.id);
      return c.json(connectionView(row, domain), 201);
    });
  }

  for (const route of [routes.connectSandboxV2Route, routes.connectSandboxRoute]) {
    router.openapi(route as typeof routes.connectSandboxRoute, async (c) => {
      const { timeout, ...options } = c.req.valid("json");
      const { row, wasPaused } = await sandboxes.connect(sandboxKey(c), { timeoutSeconds: timeout, ...options });
      return wasPaused ? c.json(connectionView(row, domain), 201) : c.json(connectionView(row, domain), 200);
    });
  }

  router.openapi(routes.listSandboxesV2Route, async (c) => {
    const asked = [c.var.caller.teamId, c.req.valid("query")] as const;
    const [page, count] = await settleAll([sandboxes.queries.page(...asked), sandboxes.queries.countRunning(...asked)]);
    c.header("X-Total-Running", String(count));
    return c.json(itemsOf(c, page).map(listedView), 200);
  });

  router.openapi(routes.listSandboxesRoute, async (c) => {
    const found = await sandboxes.queries.all(c.var.caller.teamId, { ...c.req.valid("query"), state: ["running"] });
    return c.json(found.map(listedView), 200);
  });

  router.openapi(routes.getSandboxRoute, async (c) => {
    return c.json(detailView(await sandboxes.get(sandboxKey(c), c.req.valid("query")), domain), 200);
  });

  router.openapi(routes.killSandboxRoute, async (c) => {
    await sandboxes.kill(sandboxKey(c));
    return c.body(null, 204);
  });

  router.openapi(routes.setSandboxTimeoutRoute, async (c) => {
    await sandboxes.setTimeout(sandboxKey(c), c.req.valid("json").timeout);
    return c.body(null, 204);
  });

  router.openapi(routes.refreshSandboxRoute, async (c) => {
    await sandboxes.extendTimeout(sandboxKey(c), c.req.valid("json").duration);
    return c.body(null, 204);
  });

  router.openapi(routes.setPausedRetentionRoute, async (c) => {
    await sandboxes.setRetention(sandboxKey(c), c.req.valid("json").pausedRetentionSeconds);
    return c.body(null, 204);
  });

  router.openapi(routes.resizeSandboxRoute, async (c) => {
    await sandboxes.resize(sandboxKey(c), c.req.valid("json"));
    return c.body(null, 204);
  });

  router.openapi(routes.patchSandboxMetadataRoute, async (c) => {
    return c.json((await sandboxes.patchMetadata(sandboxKey(c), c.req.valid("json"))).metadata, 200);
  });

  router.openapi(routes.updateSandboxNetworkRoute, async (c) => {
    const { allow_internet_access: allowInternetAccess, ...config } = c.req.valid("json");
    const warnings = await sandboxes.replaceEgress(sandboxKey(c), config, allowInternetAccess);
    for (const warning of warnings) c.header("X-Warning", warning, { append: true });
    return c.body(null, 204);
  });

  router.openapi(routes.getExtensionParamsRoute, async (c) => {
    return c.json((await sandboxes.get(sandboxKey(c))).row.extensionParams ?? {}, 200);
  });

  router.openapi(routes.patchExtensionParamsRoute, async (c) => {
    return c.json((await sandboxes.patchExtensionParams(sandboxKey(c), c.req.valid("json"))).extensionParams!, 200);
  });

  return router;
}
