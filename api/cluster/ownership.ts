/** A sandbox belongs to one node, which makes all its transitions. Only a paused one changes hands. */
import { and, eq, sql } from "drizzle-orm";
import { parseManifest } from "../../vmm/snapshots/manifest.ts";
import type { Database } from "../db/database.ts";
import { type NodeRow, nodes, sandboxes, type SandboxRow, type SnapshotRow, snapshots } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import { reconcile } from "../sandboxes/reconcile.ts";
import { commit, withEvent } from "../sandboxes/rows.ts";
import type { ClusterServices } from "./cluster.ts";
import { FINAL_HOPS, type Peer } from "./link.ts";
import { HOLDS_LEASE } from "./membership.ts";
import { book, demandOf, rankNodes, roomFor, takesSandboxes } from "./placement.ts";

export interface Ownership {
  row: SandboxRow;
  owner: NodeRow | null;
  isOwnerLive: boolean | null;
  snapshot: SnapshotRow | null;
}

export async function findOwnership(db: Database, sandboxId: string): Promise<Ownership | undefined> {
  const [found] = await db.select({ row: sandboxes, owner: nodes, isOwnerLive: HOLDS_LEASE, snapshot: snapshots })
    .from(sandboxes)
    .leftJoin(nodes, eq(nodes.id, sandboxes.nodeId))
    .leftJoin(snapshots, and(eq(snapshots.id, sandboxes.snapshotId), eq(sandboxes.state, "paused")))
    .where(eq(sandboxes.id, sandboxId));
  return found;
}

/**
 * The peer that must deal with the sandbox, or undefined for this node. On the way, a paused sandbox is taken from a
 * node that is gone, and one that is to be resumed is given to a node that can run it.
 */
export async function responsiblePeer(
  services: ClusterServices,
  found: Ownership,
  purpose: "resume" | "kill" | "other",
  hops: number,
): Promise<Peer | undefined> {
  const { row, owner, snapshot } = found;
  if (row.state === "ended") return undefined;
  if (row.nodeId !== services.nodeId) {
    if (owner && found.isOwnerLive) return owner;
    if (!snapshot) throw nodeLost(row, "It ends with a host fault unless that node is soon back.");
    if (!snapshot.uploadedAt && purpose !== "kill") {
      throw nodeLost(
        row,
        "It is paused there, but had not reached the object store: it resumes when that node is back.",
      );
    }
    await takeOver(services, row);
  }
  if (purpose !== "resume" || !snapshot || hops >= FINAL_HOPS || suitsThisNode(services, snapshot)) return undefined;
  const peer = await services.host.locks.run(row.id, () => handOver(services, row.id));
  if (!peer && !takesSandboxes(services.cluster.membership.self)) throw noNodeAvailable();
  return peer;
}

/** Gives a paused sandbox to the best other node, if one has room. The caller holds the sandbox's lock. */
export async function handOver(services: ClusterServices, sandboxId: string): Promise<Peer | undefined> {
  const { db, nodeId, cluster: { membership, publisher } } = services;
  const row = await reconcile(services, sandboxId);
  if (row?.state !== "paused" || row.nodeId !== nodeId) return undefined;
  const [snapshot] = await db.select().from(snapshots).where(eq(snapshots.id, row.snapshotId!));
  const demand = demandOf(snapshot);
  const choose = () =>
    rankNodes(membership.peers, demand, nodeId).find(({ report }) => roomFor(report, demand.shape) > 0);
  if (!choose()) return undefined;
  if (!snapshot.uploadedAt) await publisher.publishNow(snapshot);
  // Again, since the upload may have taken long.
  const peer = choose();
  if (!peer) return undefined;
  book(peer, demand.shape);
  await commit(services, row, { nodeId: peer.id }, `Moved from node ${nodeId} to node ${peer.id}`);
  return peer;
}

export function noNodeAvailable(): ApiError {
  const message = "No node can take the sandbox: each that could run it is draining or down";
  return new ApiError(503, message, { errorCode: "node_unavailable", retry: true });
}

function suitsThisNode({ host, cluster }: ClusterServices, snapshot: SnapshotRow): boolean {
  const manifest = parseManifest(snapshot.manifest);
  return takesSandboxes(cluster.membership.self) && host.parts.admission.hasRoomFor(manifest.shape)
    && !host.machines.whyCannotRestore(manifest);
}

async function takeOver({ db, nodeId }: ClusterServices, row: SandboxRow): Promise<void> {
  // The lock holds off the owner's renewal, after which it would go by the row as it was.
  const leaseUntil = db.select({ until: nodes.leaseUntil }).from(nodes).where(eq(nodes.id, row.nodeId)).for("share");
  const taken = await db.update(sandboxes)
    .set({ nodeId, events: withEvent(row.events, `Taken over by node ${nodeId}, as node ${row.nodeId} was gone`) })
    .where(and(
      eq(sandboxes.id, row.id),
      eq(sandboxes.nodeId, row.nodeId),
      eq(sandboxes.state, "paused"),
      eq(sandboxes.snapshotId, row.snapshotId!),
      sql`coalesce((${leaseUntil}) <= now(), true)`,
    )).returning({ id: sandboxes.id });
  if (taken.length === 0) throw new ApiError(503, "The sandbox has just been changed by another node", { retry: true });
}

function nodeLost({ nodeId }: SandboxRow, outlook: string): ApiError {
  const message = `The sandbox's node ${nodeId} is down or cut off. ${outlook}`;
  return new ApiError(503, message, { errorCode: "node_unavailable" });
}
