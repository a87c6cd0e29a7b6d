/** Passes each request on to the node that must answer it. The spec's `x-brood-forward` says which that is. */
import type { Context, MiddlewareHandler } from "hono";
import { type Call, CHILDREN_PATH, type Cluster, type Purpose } from "../cluster/cluster.ts";
import { OPERATIONS } from "./operations.ts";
import { type ApiEnv, newRouter, type Router } from "./router.ts";

type Rule =
  | { to: "best-node"; templateField: string }
  | { to: "owner"; purpose?: Purpose }
  | { to: "owners" }
  | { to: "named-node" };

export function forwardingRoutes(cluster: Cluster): Router {
  const router = newRouter();
  for (const { method, path, "x-brood-forward": rule } of OPERATIONS) {
    if (rule) router.on(method, path, forwardBy(cluster, rule as Rule));
  }
  router.post(CHILDREN_PATH, async (c) => c.json({ id: (await cluster.startChild(callOf(c))).id }, 201));
  return router;
}

function forwardBy(cluster: Cluster, rule: Rule): MiddlewareHandler<ApiEnv> {
  return async (c, next) => {
    const call = callOf(c);
    switch (rule.to) {
      case "best-node":
        return await cluster.toBestNode(call, { ...rule, buildId: c.req.param("buildID") }) ?? next();
      case "owner":
        return await cluster.toOwner(call, c.req.param("sandboxID")!, rule.purpose ?? "other") ?? next();
      case "named-node":
        return await cluster.toNode(call, c.req.param("nodeID")!) ?? next();
      case "owners": {
        await next();
        if (!c.res.ok) return;
        const others = await cluster.toOwners(call, c.req.queries("sandbox_ids")!.flatMap((list) => list.split(",")));
        const parts = await Promise.all([c.res, ...others].map((answer) => answer.json()));
        c.res = Response.json({ sandboxes: Object.assign({}, ...parts.map((part) => part.sandboxes)) });
      }
    }
  };
}

function callOf({ req, var: { caller } }: Context<ApiEnv>): Call {
  const { pathname, search } = new URL(req.url);
  return { method: req.method, path: pathname + search, caller, headers: req.header(), body: () => req.text() };
}
