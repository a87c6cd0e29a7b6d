import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import type { Cluster, NodeState } from "../../cluster/cluster.ts";
import type { DataChecker } from "../../collection/checker.ts";
import { notFound } from "../../errors.ts";
import type { Events } from "../../events/events.ts";
import type { Sandboxes } from "../../sandboxes/sandboxes.ts";
import { newRouter, type Router } from "../router.ts";
import { nodeView } from "../views/nodes.ts";

export function nodeRoutes(cluster: Cluster, checker: DataChecker, sandboxes: Sandboxes, events: Events): Router {
  const router = newRouter();

  async function viewsOf(nodes: NodeState[]): Promise<Schemas["Node"][]> {
    const [clusterId, paused] = await Promise.all([cluster.id(), sandboxes.queries.pausedByNode()]);
    return nodes.map((node) => nodeView(node, clusterId, paused.find(({ nodeId }) => nodeId === node.id)));
  }

  async function findNode(id: string): Promise<NodeState> {
    const node = (await cluster.nodes()).find((node) => node.id === id);
    if (!node) throw notFound("The node", id);
    return node;
  }

  router.openapi(routes.listNodesRoute, async (c) => c.json(await viewsOf(await cluster.nodes()), 200));

  router.openapi(routes.getNodeRoute, async (c) => {
    return c.json((await viewsOf([await findNode(c.req.valid("param").nodeID)]))[0], 200);
  });

  // These are forwarded to the node itself, so that it refuses sandboxes from the moment of the answer.
  router.openapi(routes.drainNodeRoute, async (c) => {
    const { id } = await findNode(c.req.valid("param").nodeID);
    const drained = await cluster.drain();
    await events.recordAdminAction("node.drained", { message: `Drained the node ${id}`, node_id: id });
    return c.json(drained, 200);
  });

  router.openapi(routes.undrainNodeRoute, async (c) => {
    const { id } = await findNode(c.req.valid("param").nodeID);
    await cluster.undrain();
    await events.recordAdminAction("node.undrained", { message: `Put the node ${id} back in service`, node_id: id });
    return c.body(null, 204);
  });

  router.openapi(routes.checkNodeRoute, async (c) => {
    const { id } = await findNode(c.req.valid("param").nodeID);
    const report = await checker.check();
    await events.recordAdminAction("node.checked", { message: `Checked the data of the node ${id}`, node_id: id });
    return c.json(report, 200);
  });

  return router;
}
