/** A fork's children share their parent's pages, so they stay beside it. Only those that do not fit go elsewhere. */
import { layersOf, type Manifest, parseManifest, sizeOf } from "../../vmm/index.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import type { ChildLauncher } from "../sandboxes/peers.ts";
import { type Call, CHILDREN_PATH } from "./cluster.ts";
import type { ThisNode } from "./node.ts";
import { book, rankNodes, roomFor } from "./placement.ts";
import { hostReport } from "./report.ts";

export function spreadChildren(node: ThisNode, parent: Manifest): ChildLauncher {
  const { host, sandboxes, link, membership, publisher, nodeId } = node;
  const demand = { shape: sizeOf(parent), origin: parent.memory?.origin };
  let roomHere = membership.self.isDrained ? 0 : roomFor(hostReport(host, sandboxes), demand.shape);
  let published: Promise<void> | undefined;
  return async (plan, manifest) => {
    const peer = roomHere-- > 0 ? undefined : rankNodes(membership.peers, demand, nodeId).at(0);
    if (!peer || roomFor(peer.report, demand.shape) === 0) return sandboxes.launch(plan, manifest);
    book(peer, demand.shape);
    await (published ??= publisher.checkStore().then(() => publisher.publishLayers(layersOf(manifest))));
    const answer = await link.post(peer, CHILDREN_PATH, plan.teamId, { plan, manifest });
    return sandboxes.read({ teamId: plan.teamId, id: (await answer.json()).id });
  };
}

export async function acceptChild({ sandboxes, link, membership }: ThisNode, call: Call): Promise<SandboxRow> {
  if (link.hopsOf(call.headers) === 0) throw new ApiError("forbidden", "Only another node may call this");
  membership.requireLease();
  const { plan, manifest } = JSON.parse(await call.body());
  return await sandboxes.launchForPeer(plan, parseManifest(manifest));
}
