import { count, eq } from "drizzle-orm";
import type { Context } from "hono";
import * as routes from "../../openapi/generated/routes.ts";
import { sandboxes, snapshots } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import { Pager } from "../paging.ts";
import { type ApiEnv, newRouter, type Router } from "../router.ts";
import { createSandbox } from "../sandboxes/create.ts";
import { listSandboxes, matching } from "../sandboxes/list.ts";
import { egressOf, parseNetwork } from "../sandboxes/network.ts";
import { connect } from "../sandboxes/pause.ts";
import { endSandbox } from "../sandboxes/reconcile.ts";
import { commit, requireAlive, secondsFromNow } from "../sandboxes/rows.ts";
import { type Live, readSandbox, type SandboxKey, transition } from "../sandboxes/transition.ts";
import { connectionView, detailView, listedView } from "../sandboxes/views.ts";
import type { Services } from "../services.ts";
import { resolveTemplateOrImage } from "../templates/resolve.ts";

export function sandboxKey(c: Context<ApiEnv>): SandboxKey {
  return { teamId: c.var.caller.teamId, id: c.req.param("sandboxID")! };
}

export function sandboxRoutes(services: Services): Router {
  const { db, domain } = services;
  const router = newRouter();

  for (const route of [routes.createSandboxV2Route, routes.createSandboxRoute]) {
    router.openapi(route as typeof routes.createSandboxRoute, async (c) => {
      const { teamId } = c.var.caller;
      const body = c.req.valid("json");
      const row = await createSandbox(services, {
        teamId,
        body,
        // Only the older route can do without a token, and only when asked to.
        secure: body.secure ?? true,
        idempotencyKey: c.req.valid("header")["Idempotency-Key"],
        source: () => resolveTemplateOrImage(services, c.var.caller, body.templateID),
      });
      return c.json(connectionView(row, domain), 201);
    });
  }

  for (const route of [routes.connectSandboxV2Route, routes.connectSandboxRoute]) {
    router.openapi(route as typeof routes.connectSandboxRoute, (c) => {
      const { timeout, memory } = c.req.valid("json");
      return transition(services, sandboxKey(c), async (live) => {
        const view = connectionView(await connect(services, live, { timeoutSeconds: timeout, memory }), domain);
        return live.machine ? c.json(view, 200) : c.json(view, 201);
      });
    });
  }

  router.openapi(routes.listSandboxesV2Route, async (c) => {
    const { teamId } = c.var.caller;
    const query = c.req.valid("query");
    const pager = new Pager(query, sandboxes.startedAt, sandboxes.id);
    const [found, [running]] = await Promise.all([
      listSandboxes(db, teamId, query, pager),
      db.select({ count: count() }).from(sandboxes).where(matching(teamId, { ...query, state: ["running"] })),
    ]);
    c.header("X-Total-Running", String(running.count));
    const page = pager.page(c, found, ({ row }) => [row.startedAt, row.id]);
    return c.json(page.map(({ row, uploadedAt }) => listedView(row, uploadedAt)), 200);
  });

  router.openapi(routes.listSandboxesRoute, async (c) => {
    const found = await listSandboxes(db, c.var.caller.teamId, { ...c.req.valid("query"), state: ["running"] });
    return c.json(found.map(({ row }) => listedView(row)), 200);
  });

  router.openapi(routes.getSandboxRoute, async (c) => {
    const row = requireAlive(await readSandbox(services, sandboxKey(c)));
    const [snapshot] = row.state === "paused"
      ? await db.select({ uploadedAt: snapshots.uploadedAt }).from(snapshots).where(eq(snapshots.id, row.snapshotId!))
      : [];
    return c.json(detailView(row, domain, snapshot?.uploadedAt), 200);
  });

  router.openapi(routes.killSandboxRoute, async (c) => {
    await transition(services, sandboxKey(c), ({ row }) => endSandbox(services, row, "killed"));
    return c.body(null, 204);
  });

  router.openapi(routes.setSandboxTimeoutRoute, async (c) => {
    const { timeout } = c.req.valid("json");
    await transition(
      services,
      sandboxKey(c),
      (live) => commit(services, running(live).row, { endAt: secondsFromNow(timeout) }),
    );
    return c.body(null, 204);
  });

  router.openapi(routes.refreshSandboxRoute, async (c) => {
    const { duration } = c.req.valid("json");
    await transition(services, sandboxKey(c), (live) => connect(services, running(live), { timeoutSeconds: duration }));
    return c.body(null, 204);
  });

  router.openapi(routes.updateSandboxNetworkRoute, async (c) => {
    const { allow_internet_access: allowInternetAccess, ...config } = c.req.valid("json");
    const { allowOut, denyOut } = parseNetwork(config, allowInternetAccess);
    await transition(services, sandboxKey(c), async ({ row, machine }) => {
      const network = { ...row.network, allowInternetAccess, allowOut, denyOut };
      // The database first: if the rules then fail to load, the next transition tries them again.
      await commit(services, row, { network }, "Network rules replaced");
      await machine?.setEgress(egressOf(network));
    });
    return c.body(null, 204);
  });

  return router;
}

function running(live: Live): Live {
  if (!live.machine) throw new ApiError(409, "The sandbox is paused, and so has no timeout. Connect to resume it.");
  return live;
}
