import { eq } from "drizzle-orm";
import type { MiddlewareHandler } from "hono";
import { snapshots } from "../db/schema/index.ts";
import type { ApiEnv } from "../router.ts";
import { findTaggedBuild } from "../templates/catalogue.ts";
import { BUILT_IN_TEAM, DEFAULT_TAG, parseRef } from "../templates/names.ts";
import type { ClusterServices } from "./cluster.ts";
import { Undelivered } from "./link.ts";
import { noNodeAvailable } from "./ownership.ts";
import { book, type Demand, demandOf, rankNodes, takesSandboxes } from "./placement.ts";

/** Assumed of an image that has never run, and of a template that does not exist. */
const USUAL: Demand = { shape: { vcpus: 1, memoryMiB: 512 } };
const MAX_ATTEMPTS = 3;

/** Sends a request that starts a VM to the best node. `field` is where its body names the template, if it does. */
export function placeRequests(services: ClusterServices, field: string): MiddlewareHandler<ApiEnv> {
  const { nodeId, cluster: { link, membership } } = services;
  return async (c, next) => {
    membership.requireLease();
    const template = await c.req.text().then((text) => JSON.parse(text)[field]).catch(() => undefined);
    // What is wrong with a bad request is for the route to say.
    const isName = typeof template === "string" && /^[\x20-\x7e]{1,512}$/.test(template);
    const demand = isName ? await demandFor(services, c.var.caller.teamId, template) : USUAL;
    const { self, peers } = membership;
    const ranked = rankNodes([self, ...peers], demand, nodeId);
    // A peer chose this node, and choosing again could send the request round in circles.
    const isChosen = link.hopsOf(c.req.header()) > 0 && ranked.includes(self);

    for (const node of isChosen ? [self] : ranked.slice(0, MAX_ATTEMPTS)) {
      book(node, demand.shape);
      if (node === self) return next();
      try {
        return await link.forward(node, c);
      } catch (error) {
        if (!(error instanceof Undelivered)) throw error;
        node.report.isServing = false;
      }
    }
    // No node's hypervisor and CPU suit the snapshot. This one says why.
    if (ranked.length === 0 && takesSandboxes(self)) return next();
    throw noNodeAvailable();
  };
}

async function demandFor({ db }: ClusterServices, teamId: string, text: string): Promise<Demand> {
  const ref = parseRef(text);
  const found = await findTaggedBuild(db, teamId, ref, [ref.tag ?? DEFAULT_TAG]);
  if (!found) return USUAL;
  // Each node makes its own snapshot of these.
  if (found.template.teamId === BUILT_IN_TEAM) return { shape: found.manifest.shape };
  const [snapshot] = await db.select().from(snapshots).where(eq(snapshots.id, found.snapshotId));
  return snapshot ? demandOf(snapshot) : USUAL;
}
