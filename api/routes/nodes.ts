import { eq } from "drizzle-orm";
import type { Context } from "hono";
import type { Schemas } from "../../openapi/client.ts";
import * as routes from "../../openapi/generated/routes.ts";
import { requireAdmin } from "../auth.ts";
import type { ClusterServices } from "../cluster/cluster.ts";
import { drain } from "../cluster/drain.ts";
import { type Member, readMembers } from "../cluster/membership.ts";
import { type HostReport, hostReport } from "../cluster/report.ts";
import { nodes } from "../db/schema/index.ts";
import { ApiError, notFound } from "../errors.ts";
import { type ApiEnv, newRouter, type Router } from "../router.ts";
import type { Services } from "../services.ts";

export function nodeRoutes(services: Services): Router {
  const { db, host, nodeId, cluster } = services;
  const router = newRouter();
  router.use("/nodes/*", (c, next) => {
    requireAdmin(c.var.caller);
    return next();
  });

  async function listNodes(): Promise<Schemas["Node"][]> {
    if (cluster) return (await readMembers(db)).map(memberView);
    return [{ id: nodeId, status: "ready", ...reportView(hostReport(host)) }];
  }

  async function findNode(id: string): Promise<Schemas["Node"]> {
    const node = (await listNodes()).find((node) => node.id === id);
    if (!node) throw notFound("The node", id);
    return node;
  }

  /** The node itself does the work, so that it refuses sandboxes from the moment of the answer. */
  async function onNode(c: Context<ApiEnv>, work: (services: ClusterServices) => Promise<Response>): Promise<never> {
    const { id } = await findNode(c.req.param("nodeID")!);
    if (!cluster) throw new ApiError(409, "This server is not in a cluster, so its sandboxes have nowhere to go");
    if (id === nodeId) return await work({ ...services, cluster }) as never;
    const [peer] = await readMembers(db, eq(nodes.id, id));
    if (!peer.isLive) throw new ApiError(409, `The node ${id} is down or cut off`);
    return await cluster.link.forward(peer, c) as never;
  }

  router.openapi(routes.listNodesRoute, async (c) => c.json(await listNodes(), 200));

  router.openapi(routes.getNodeRoute, async (c) => c.json(await findNode(c.req.valid("param").nodeID), 200));

  router.openapi(routes.drainNodeRoute, (c) =>
    onNode(c, async (services) => {
      await services.cluster.membership.setDrained(true);
      return c.json(await drain(services), 200);
    }));

  router.openapi(routes.undrainNodeRoute, (c) =>
    onNode(c, async ({ cluster }) => {
      await cluster.membership.setDrained(false);
      return c.body(null, 204);
    }));

  return router;
}

function memberView({ id, url, report, seenAt, isLive, isDrained, isGivenUp }: Member): Schemas["Node"] {
  const status = !isLive ? "unhealthy" : isDrained || !report.isServing ? "draining" : "ready";
  const current = isGivenUp ? { ...report, sandboxCount: 0, used: { vcpus: 0, memoryMiB: 0 } } : report;
  return { id, status, address: url, lastSeenAt: seenAt.toISOString(), ...reportView(current) };
}

function reportView(report: HostReport): Omit<Schemas["Node"], "id" | "status"> {
  const { version, origin, sandboxCount, used, cpuCount, memoryTotalBytes, memoryUsedBytes } = report;
  const allocated = { allocatedCPU: used.vcpus, allocatedMemoryBytes: used.memoryMiB * 2 ** 20 };
  const metrics = { cpuCount, memoryTotalBytes, memoryUsedBytes, ...allocated };
  return { version, hypervisor: origin.hypervisor.name, sandboxCount, metrics };
}
