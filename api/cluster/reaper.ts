import { and, lt, not, type SQL, sql } from "drizzle-orm";
import { nodes } from "../db/schema/index.ts";
import type { ThisNode } from "./node.ts";

/**
 * Gives up the VMs of nodes whose lease lapsed a whole lease ago. Their sandboxes end, or go back to their last pause:
 * a node that is only cut off has frozen them by then. Paused sandboxes are left as they are.
 */
export async function giveUpOnLostNodes({ sandboxes, membership, log }: ThisNode): Promise<void> {
  // After an outage of the database every lease has lapsed. The others get as long to come back as they had to renew.
  if (membership.unbrokenMs < membership.leaseMs) return;
  if (membership.peers.every((peer) => peer.isLive || peer.isGivenUp)) return;
  // The node's row stays locked to the end, so its own renewal comes wholly before this or wholly after.
  const ended = await sandboxes.loseNodes(async (tx) => {
    const isLost = and(not(nodes.isGivenUp), lapsedFor(membership.leaseMs));
    return (await tx.update(nodes).set({ isGivenUp: true }).where(isLost).returning()).map(({ id }) => id);
  }, "Its node stopped renewing its lease");
  for (const [nodeId, { length: count }] of Map.groupBy(ended, (row) => row.nodeId)) {
    log.warn({ nodeId, count }, "Gave up on a node, and on its running sandboxes");
  }
}

/** Those that have been gone for a week, and their own snapshots of the built-in templates. */
export async function forgetRetiredNodes({ db, templates }: ThisNode): Promise<void> {
  await db.delete(nodes).where(and(nodes.isGivenUp, lapsedFor(7 * 24 * 3600_000)));
  await templates.builtIns.forgetNodesOtherThan((await db.select({ id: nodes.id }).from(nodes)).map(({ id }) => id));
}

function lapsedFor(ms: number): SQL {
  return lt(nodes.leaseUntil, sql`now() - ${ms} * interval '1 millisecond'`);
}
