import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import type { HeldSandbox } from "../sandboxes/held-sandbox.ts";
import type { Drained } from "./cluster.ts";
import { FINAL_HOPS } from "./link.ts";
import type { ThisNode } from "./node.ts";
import { handOver } from "./ownership.ts";

const CONCURRENT_MOVES = 8;

/**
 * Moves every running sandbox to another node, or leaves it paused if none can take it, and then uploads all that is
 * left. The node must already be refusing new ones. After a failure, those that have not moved run on here.
 */
export async function drainNode(node: ThisNode): Promise<Drained> {
  const { sandboxes, publisher, host: { admission } } = node;
  const tally = { moved: 0, paused: 0 };
  const tried = new Set<string>();
  const untried = (): string[] => sandboxes.running.ids.filter((id) => !tried.has(id));
  await publisher.checkStore();
  // Starts that were under way arrive late.
  do {
    const failures: unknown[] = [];
    await pMap(untried(), async (id) => {
      if (failures.length > 0) return;
      tried.add(id);
      const outcome = await sandboxes.exclusively(id, (held) => move(node, held)).catch((e) => void failures.push(e));
      if (outcome) tally[outcome]++;
    }, { concurrency: CONCURRENT_MOVES });
    if (failures.length > 0) throw failures[0];
    await sleep(100);
  } while (untried().length + admission.starting + admission.queued > 0);
  await publisher.flush();
  return tally;
}

/** The sandbox's lock is held throughout, so its requests and traffic wait, and then follow it. */
async function move(node: ThisNode, sandbox: HeldSandbox): Promise<keyof Drained | undefined> {
  if (!sandbox.machine) return undefined;
  const { id, teamId, endAt } = sandbox.row;
  const timeout = Math.max(1, Math.ceil((endAt.getTime() - Date.now()) / 1000));
  await sandbox.pause();
  const peer = await handOver(node, sandbox).catch(async (error) => {
    await sandbox.refresh();
    if (sandbox.isPausedHere) await sandbox.resume(timeout);
    throw error;
  });
  if (!peer) return "paused";
  try {
    await node.link.post(peer, `/sandboxes/${id}/connect`, teamId, { timeout }, FINAL_HOPS - 1);
    return "moved";
  } catch (err) {
    const message = "A drained sandbox did not resume on its new node, and stays paused";
    node.log.warn({ err, sandboxId: id, nodeId: peer.id }, message);
    return "paused";
  }
}
