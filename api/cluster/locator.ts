import { VmmError } from "../../vmm/sys/errors.ts";
import { ApiError } from "../errors.ts";
import type { LocateOptions, SandboxLocator, Target } from "../sandboxes/routing.ts";
import { linkHeaders, type Peer } from "./link.ts";
import type { ThisNode } from "./node.ts";
import { findOwnership, responsiblePeer } from "./ownership.ts";
import { takesSandboxes } from "./placement.ts";

const MAX_REMEMBERED = 20_000;
/** After this, the database is asked again, without holding up the request. */
const FRESH_MS = 5000;

/** Lets the proxy find the sandboxes of every node. */
export function clusterLocator(node: ThisNode): SandboxLocator {
  const { db, sandboxes, nodeId, link, membership } = node;
  const local = sandboxes.locator;
  /** Where sandboxes last ran. A wrong entry costs a hop, since a forwarded request never goes by it. */
  const remembered = new Map<string, { nodeId: string; atMs: number }>();

  async function locate(id: string, options: LocateOptions): Promise<Target | undefined> {
    const hops = link.hopsOf(options.linkHeaders);
    const toPeer = (peer: Peer): Target => ({
      kind: "peer",
      url: peer.url,
      headers: linkHeaders(peer, hops),
      gone: membership.goneSignal(peer.id),
    });
    membership.requireLease();
    if (sandboxes.running.machineOf(id)) {
      const target = await local.locate(id, { ...options, wake: false });
      if (target?.kind === "local") return target;
    }
    const known = hops === 0 && recall(id);
    if (known) return toPeer(known);

    // It may be on its way in or out.
    await sandboxes.settled(id);
    const found = await lookUp(id);
    if (!found || found.row.state === "ended") return undefined;
    const { row, owner, isOwnerLive } = found;
    if (row.nodeId !== nodeId && owner && isOwnerLive) return toPeer(owner);
    // Nothing changes hands until the proxy has checked that the caller may wake it.
    const peer = (row.state === "running" || options.wake) && await responsiblePeer(node, found, "resume", hops);
    return peer ? toPeer(peer) : local.locate(id, options);
  }

  function recall(id: string): Peer | undefined {
    const entry = remembered.get(id);
    if (!entry) return undefined;
    if (Date.now() - entry.atMs > FRESH_MS) {
      entry.atMs = Date.now();
      lookUp(id).catch(() => {});
    }
    // A node that is draining will soon not be there to pass the request on.
    return membership.peers.find((peer) => peer.id === entry.nodeId && takesSandboxes(peer));
  }

  async function lookUp(id: string): ReturnType<typeof findOwnership> {
    const found = await findOwnership(db, id);
    remembered.delete(id);
    if (found?.row.state === "running") remembered.set(id, { nodeId: found.row.nodeId, atMs: Date.now() });
    if (remembered.size > MAX_REMEMBERED) remembered.delete(remembered.keys().next().value!);
    return found;
  }

  return {
    locate: (id, options) =>
      locate(id, options).catch((error) => {
        // The proxy shows only the message of a VmmError.
        throw error instanceof ApiError ? new VmmError("unavailable", error.message) : error;
      }),

    isPaused: (id) => local.isPaused(id),
    accessTokens: (link) => local.accessTokens(link),
  };
}
