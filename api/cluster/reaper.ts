import { and, eq, inArray, lt, not, sql } from "drizzle-orm";
import { nodes, sandboxes, type SandboxEvent } from "../db/schema/index.ts";
import type { Services } from "../services.ts";
import type { Membership } from "./membership.ts";

const DETAIL = "Its node stopped renewing its lease";

/**
 * Ends the running sandboxes of nodes whose lease lapsed a whole lease ago. They are never restarted elsewhere, since
 * their VMs may still exist. Paused sandboxes are left as they are.
 */
export async function giveUpOnLostNodes(
  { db, log }: Pick<Services, "db" | "log">,
  membership: Membership,
): Promise<void> {
  // After an outage of the database every lease has lapsed. The others get as long to come back as they had to renew.
  if (membership.unbrokenMs < membership.leaseMs) return;
  if (membership.peers.every((peer) => peer.isLive || peer.isGivenUp)) return;
  const lapsedFor = (ms: number) => lt(nodes.leaseUntil, sql`now() - ${ms} * interval '1 millisecond'`);
  const event: SandboxEvent = { unixTimeMs: Date.now(), message: `Ended: host_fault (${DETAIL})` };

  // The node's row stays locked to the end, so its own renewal comes wholly before this or wholly after.
  const lost = db.$with("lost").as(
    db.update(nodes).set({ isGivenUp: true }).where(and(not(nodes.isGivenUp), lapsedFor(membership.leaseMs)))
      .returning({ id: nodes.id }),
  );
  const ended = await db.with(lost).update(sandboxes).set({
    state: "ended",
    endAt: new Date(),
    endReason: "host_fault",
    endDetail: DETAIL,
    snapshotId: null,
    events: sql`${sandboxes.events} || ${JSON.stringify([event])}::text::jsonb`,
  }).where(and(eq(sandboxes.state, "running"), inArray(sandboxes.nodeId, db.select({ id: lost.id }).from(lost))))
    .returning({ nodeId: sandboxes.nodeId });
  for (const [nodeId, { length: count }] of Map.groupBy(ended, (row) => row.nodeId)) {
    log.warn({ nodeId, count }, "Gave up on a node, and ended its running sandboxes");
  }
  await db.delete(nodes).where(and(nodes.isGivenUp, lapsedFor(7 * 24 * 3600_000)));
}
