import { eq } from "drizzle-orm";
import { snapshots } from "../db/schema/index.ts";
import { BUILT_IN_TEAM } from "../templates/names.ts";
import type { Call } from "./cluster.ts";
import { Undelivered } from "./link.ts";
import type { ThisNode } from "./node.ts";
import { noNodeAvailable } from "./ownership.ts";
import { book, type Demand, demandOf, rankNodes, takesSandboxes } from "./placement.ts";

/** Assumed of an image that has never run, and of a template that does not exist. */
const USUAL: Demand = { shape: { vcpus: 1, memoryMiB: 512 } };
const MAX_ATTEMPTS = 3;

/** Sends a call that starts a VM to the best node. Gives undefined if that is this one. */
export async function place(node: ThisNode, call: Call, templateField: string): Promise<Response | undefined> {
  const { nodeId, link, membership } = node;
  membership.requireLease();
  const template = await call.body().then((text) => JSON.parse(text)[templateField]).catch(() => undefined);
  // What is wrong with a bad request is for the route to say.
  const isName = typeof template === "string" && /^[\x20-\x7e]{1,512}$/.test(template);
  const demand = isName ? await demandFor(node, call.caller.teamId, template) : USUAL;
  const { self, peers } = membership;
  const ranked = rankNodes([self, ...peers], demand, nodeId);
  // A peer chose this node, and choosing again could send the request round in circles.
  const isChosen = link.hopsOf(call.headers) > 0 && ranked.includes(self);

  for (const chosen of isChosen ? [self] : ranked.slice(0, MAX_ATTEMPTS)) {
    book(chosen, demand.shape);
    if (chosen === self) return undefined;
    try {
      return await link.forward(chosen, call);
    } catch (error) {
      if (!(error instanceof Undelivered)) throw error;
      chosen.report.isServing = false;
    }
  }
  // No node's hypervisor and CPU suit the snapshot. This one says why.
  if (ranked.length === 0 && takesSandboxes(self)) return undefined;
  throw noNodeAvailable();
}

async function demandFor({ db, templates }: ThisNode, teamId: string, text: string): Promise<Demand> {
  const found = await templates.findTagged(teamId, text);
  if (!found) return USUAL;
  // Each node makes its own snapshot of these.
  if (found.template.teamId === BUILT_IN_TEAM) return { shape: found.manifest.shape };
  const [snapshot] = await db.select().from(snapshots).where(eq(snapshots.id, found.snapshotId));
  return snapshot ? demandOf(snapshot) : USUAL;
}
