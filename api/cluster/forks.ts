/** A fork's children share their parent's pages, so they stay beside it. Only those that do not fit go elsewhere. */
import { layersOf, type Manifest, parseManifest } from "../../vmm/snapshots/manifest.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import { newRouter, type Router } from "../router.ts";
import { launch, type Plan } from "../sandboxes/create.ts";
import { findSandbox } from "../sandboxes/rows.ts";
import type { ClusterServices } from "./cluster.ts";
import { type Peer, refusalOf } from "./link.ts";
import { book, rankNodes, roomFor } from "./placement.ts";
import { hostReport } from "./report.ts";

const PATH = "/cluster/children";

/** Returns a function that starts one child each time that it is called. */
export function childLauncher(
  services: ClusterServices,
  plan: Plan,
  manifest: Manifest,
): () => Promise<SandboxRow> {
  const { host, nodeId, cluster: { membership, publisher } } = services;
  const demand = { shape: manifest.shape, origin: manifest.memory?.origin };
  let roomHere = membership.self.isDrained ? 0 : roomFor(hostReport(host), demand.shape);
  let published: Promise<void> | undefined;
  return async () => {
    const peer = roomHere-- > 0 ? undefined : rankNodes(membership.peers, demand, nodeId).at(0);
    if (!peer || roomFor(peer.report, demand.shape) === 0) return launch(services, plan, manifest);
    book(peer, demand.shape);
    await (published ??= publisher.checkStore().then(() => publisher.publishLayers(layersOf(manifest))));
    return launchOn(services, peer, plan, manifest);
  };
}

async function launchOn(
  { db, cluster }: ClusterServices,
  peer: Peer,
  plan: Plan,
  manifest: Manifest,
): Promise<SandboxRow> {
  const caller = { teamId: plan.teamId, admin: false };
  const answer = await cluster.link.send(peer, {
    method: "POST",
    path: PATH,
    caller,
    hops: 0,
    body: JSON.stringify({ plan, manifest }),
  });
  if (!answer.ok) throw await refusalOf(answer);
  return (await findSandbox(db, (await answer.json()).id))!;
}

export function childRoutes(services: ClusterServices): Router {
  const { link, membership } = services.cluster;
  const router = newRouter();
  router.post(PATH, async (c) => {
    if (link.hopsOf(c.req.header()) === 0) throw new ApiError(403, "Only another node may call this");
    membership.requireLease();
    const { plan, manifest } = await c.req.json<{ plan: Plan; manifest: unknown }>();
    const { id } = await launch(services, plan, parseManifest(manifest));
    return c.json({ id }, 201);
  });
  return router;
}
