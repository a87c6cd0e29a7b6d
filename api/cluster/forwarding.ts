/** Middleware in front of the API's routes. It passes each request on to the node that must answer it. */
import { and, eq, inArray, ne } from "drizzle-orm";
import type { Context, MiddlewareHandler } from "hono";
import type { Schemas } from "../../openapi/client.ts";
import { sandboxes } from "../db/schema/index.ts";
import { type ApiEnv, newRouter, type Router } from "../router.ts";
import type { ClusterServices } from "./cluster.ts";
import { childRoutes } from "./forks.ts";
import { findOwnership, responsiblePeer } from "./ownership.ts";
import { placeRequests } from "./placing.ts";

export function clusterRoutes(services: ClusterServices): Router {
  const router = newRouter();
  router.on("POST", ["/sandboxes", "/v2/sandboxes", "/sandboxes-cold"], placeRequests(services, "templateID"));
  router.post("/v2/templates/:templateID/builds/:buildID", placeRequests(services, "fromTemplate"));
  router.get("/sandboxes/metrics", gatherMetrics(services));
  // Every other GET only reads the database, which any node can do.
  router.get("/sandboxes/:sandboxID/metrics", toOwner(services));
  router.on(["POST", "PUT", "DELETE"], ["/sandboxes/:sandboxID/*", "/v2/sandboxes/:sandboxID/*"], toOwner(services));
  router.route("/", childRoutes(services));
  return router;
}

function toOwner(services: ClusterServices): MiddlewareHandler<ApiEnv> {
  const { db, host, cluster: { link, membership } } = services;
  return async (c, next) => {
    const id = c.req.param("sandboxID")!;
    // It may be on its way to another node.
    if (host.locks.isHeld(id)) await host.locks.run(id, () => Promise.resolve());
    membership.requireLease();
    if (host.residents.has(id)) return next();
    const found = await findOwnership(db, id);
    if (found?.row.teamId !== c.var.caller.teamId) return next();
    const peer = await responsiblePeer(services, found, purposeOf(c), link.hopsOf(c.req.header()));
    return peer ? link.forward(peer, c) : next();
  };
}

function purposeOf({ req }: Context): "resume" | "kill" | "other" {
  if (req.method === "DELETE") return "kill";
  return /\/(connect|resume)$/.test(req.path) ? "resume" : "other";
}

/** Each node knows the usage of its own sandboxes. Those of a node that does not answer are left out. */
function gatherMetrics({ db, nodeId, cluster: { link, membership } }: ClusterServices): MiddlewareHandler<ApiEnv> {
  type Metrics = { sandboxes: Record<string, Schemas["SandboxMetric"]> };
  return async (c, next) => {
    await next();
    if (!c.res.ok || link.hopsOf(c.req.header()) > 0) return;
    const ids = c.req.queries("sandbox_ids")!.flatMap((list) => list.split(","));
    const owners = await db.selectDistinct({ id: sandboxes.nodeId }).from(sandboxes)
      .where(and(inArray(sandboxes.id, ids), eq(sandboxes.state, "running"), ne(sandboxes.nodeId, nodeId)));
    const peers = membership.peers.filter((peer) => peer.isLive && owners.some(({ id }) => id === peer.id));
    const answers = await Promise.all(peers.map((peer) => link.forward(peer, c).catch(() => undefined)));
    const parts: Metrics[] = await Promise.all([c.res, ...answers].flatMap((it) => it?.ok ? [it.json()] : []));
    c.res = Response.json({ sandboxes: Object.assign({}, ...parts.map((part) => part.sandboxes)) });
  };
}
