import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import type { Cluster, NodeState } from "../../cluster/cluster.ts";
import type { DataChecker } from "../../collection/checker.ts";
import { notFound } from "../../errors.ts";
import { newRouter, type Router } from "../router.ts";

export function nodeRoutes(cluster: Cluster, checker: DataChecker): Router {
  const router = newRouter();

  async function findNode(id: string): Promise<NodeState> {
    const node = (await cluster.nodes()).find((node) => node.id === id);
    if (!node) throw notFound("The node", id);
    return node;
  }

  router.openapi(routes.listNodesRoute, async (c) => c.json((await cluster.nodes()).map(nodeView), 200));

  router.openapi(routes.getNodeRoute, async (c) => c.json(nodeView(await findNode(c.req.valid("param").nodeID)), 200));

  // These two are forwarded to the node itself, so that it refuses sandboxes from the moment of the answer.
  router.openapi(routes.drainNodeRoute, async (c) => {
    await findNode(c.req.valid("param").nodeID);
    return c.json(await cluster.drain(), 200);
  });

  router.openapi(routes.undrainNodeRoute, async (c) => {
    await findNode(c.req.valid("param").nodeID);
    await cluster.undrain();
    return c.body(null, 204);
  });

  router.openapi(routes.checkNodeRoute, async (c) => {
    await findNode(c.req.valid("param").nodeID);
    return c.json(await checker.check(), 200);
  });

  return router;
}

function nodeView({ id, status, url, seenAt, report }: NodeState): Schemas["Node"] {
  const { version, origin, sandboxCount, used, cpuCount, memoryTotalBytes, memoryUsedBytes } = report;
  const allocated = { allocatedCPU: used.vcpus, allocatedMemoryBytes: used.memoryMiB * 2 ** 20 };
  const metrics = { cpuCount, memoryTotalBytes, memoryUsedBytes, ...allocated };
  const membership = { address: url, lastSeenAt: seenAt?.toISOString() };
  const { hypervisor: { name: hypervisor, version: hypervisorVersion, accelerator }, cpu, hostKernel } = origin;
  const platform = { hypervisorVersion, accelerator, cpu, hostKernel };
  return { id, status, ...membership, version, hypervisor, platform, sandboxCount, metrics };
}
