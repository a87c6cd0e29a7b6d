import { eq } from "drizzle-orm";
import { setTimeout as sleep } from "node:timers/promises";
import { snapshots } from "../db/schema/index.ts";
import { tryAgain } from "../errors.ts";
import type { ThisNode } from "./node.ts";

const MAX_WAIT_MS = 30_000;
const POLL_MS = 250;

/** Waits until this node can read a snapshot's layers: another node's must have reached the object store. */
export async function waitUntilReadable({ db, nodeId }: ThisNode, snapshotId: string): Promise<void> {
  for (const deadlineMs = Date.now() + MAX_WAIT_MS;; await sleep(POLL_MS)) {
    const [snapshot] = await db.select({ nodeId: snapshots.nodeId, uploadedAt: snapshots.uploadedAt }).from(snapshots)
      .where(eq(snapshots.id, snapshotId));
    if (!snapshot || snapshot.nodeId === nodeId || snapshot.uploadedAt) return;
    if (Date.now() < deadlineMs) continue;
    const message = `The snapshot is on node ${snapshot.nodeId}, and has not yet reached the object store`;
    throw tryAgain(message, "not_uploaded");
  }
}
