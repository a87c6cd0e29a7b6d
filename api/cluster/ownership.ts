/** A sandbox belongs to one node, which makes all its transitions. Only a paused one changes hands. */
import { and, eq, sql } from "drizzle-orm";
import { parseManifest, sizeOf } from "../../vmm/index.ts";
import type { Database } from "../db/database.ts";
import { type NodeRow, nodes, sandboxes, type SandboxRow, type SnapshotRow, snapshots } from "../db/schema/index.ts";
import { ApiError, tryAgain } from "../errors.ts";
import type { HeldSandbox } from "../sandboxes/held-sandbox.ts";
import type { Purpose } from "./cluster.ts";
import { FINAL_HOPS, type Peer } from "./link.ts";
import { HOLDS_LEASE, type Member } from "./membership.ts";
import type { ThisNode } from "./node.ts";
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
  node: ThisNode,
  found: Ownership,
  purpose: Purpose,
  hops: number,
): Promise<Peer | undefined> {
  const { row, owner, snapshot } = found;
  if (row.state === "ended") return undefined;
  if (row.nodeId !== node.nodeId) {
    if (owner && found.isOwnerLive) return owner;
    if (!snapshot) throw nodeLost(row, "It ends with a host fault unless that node is soon back.");
    if (!snapshot.uploadedAt && purpose !== "kill") {
      const outlook = "It is paused there, but had not reached the object store: it resumes when that node is back.";
      throw nodeLost(row, outlook);
    }
    await takeFromLostNode(node, row);
  }
  if (purpose !== "resume" || !snapshot || hops >= FINAL_HOPS || suitsThisNode(node, snapshot)) return undefined;
  const peer = await node.sandboxes.exclusively(row.id, (sandbox) => handOver(node, sandbox));
  if (!peer && !takesSandboxes(node.membership.self)) throw noNodeAvailable();
  return peer;
}

/** Gives a paused sandbox to the best other node, if one has room. */
export async function handOver(
  { membership, publisher, nodeId }: ThisNode,
  sandbox: HeldSandbox,
): Promise<Peer | undefined> {
  if (!sandbox.isPausedHere) return undefined;
  const snapshot = await sandbox.snapshot();
  const demand = demandOf(snapshot);
  const choose = (): Member | undefined =>
    rankNodes(membership.peers, demand, nodeId).find(({ report }) => roomFor(report, demand.shape) > 0);
  if (!choose()) return undefined;
  if (!snapshot.uploadedAt) await publisher.publishNow(snapshot);
  // Again, since the upload may have taken long.
  const peer = choose();
  if (!peer) return undefined;
  book(peer, demand.shape);
  await sandbox.giveTo(peer.id);
  return peer;
}

export function noNodeAvailable(): ApiError {
  return tryAgain("No node can take the sandbox: each that could run it is draining or down", "node_unavailable");
}

function suitsThisNode({ host, membership }: ThisNode, snapshot: SnapshotRow): boolean {
  const manifest = parseManifest(snapshot.manifest);
  return takesSandboxes(membership.self) && host.hasRoomFor(sizeOf(manifest))
    && !host.machines.whyCannotRestore(manifest);
}

async function takeFromLostNode({ db, sandboxes }: ThisNode, row: SandboxRow): Promise<void> {
  // The lock holds off the owner's renewal, after which it would go by the row as it was.
  const leaseUntil = db.select({ until: nodes.leaseUntil }).from(nodes).where(eq(nodes.id, row.nodeId)).for("share");
  await sandboxes.takeOver(row, sql`coalesce((${leaseUntil}) <= now(), true)`);
}

function nodeLost({ nodeId }: SandboxRow, outlook: string): ApiError {
  const message = `The sandbox's node ${nodeId} is down or cut off. ${outlook}`;
  return new ApiError("unavailable", message, { errorCode: "node_unavailable" });
}
