import { setTimeout as sleep } from "node:timers/promises";
import type { Schemas } from "../../openapi/client.ts";
import { settleAll } from "../../vmm/sys/settle.ts";
import { untraced } from "../../vmm/sys/trace.ts";
import { connect, pause } from "../sandboxes/pause.ts";
import { reconcile } from "../sandboxes/reconcile.ts";
import type { ClusterServices } from "./cluster.ts";
import { FINAL_HOPS, refusalOf } from "./link.ts";
import { handOver } from "./ownership.ts";

const CONCURRENT_MOVES = 8;

type Tally = Schemas["DrainResult"];

/**
 * Moves every running sandbox to another node, or leaves it paused if none can take it, and then uploads all that is
 * left. The node must already be refusing new ones. After a failure, those that have not moved run on here.
 */
export function drain(services: ClusterServices): Promise<Tally> {
  const { host, cluster: { publisher } } = services;
  const { admission } = host.parts;
  const tally = { moved: 0, paused: 0 };
  const tried = new Set<string>();
  const untried = (): string[] => [...host.residents.keys()].filter((id) => !tried.has(id));
  async function moveAll(): Promise<void> {
    const ids = untried().values();
    await settleAll(Array.from({ length: CONCURRENT_MOVES }, async () => {
      for (const id of ids) {
        tried.add(id);
        await host.locks.run(id, () => move(services, id, tally));
      }
    }));
  }
  return untraced(() =>
    host.locks.run("drain of the node", async () => {
      await publisher.checkStore();
      // Starts that were under way arrive late.
      do {
        await moveAll();
        await sleep(100);
      } while (untried().length + admission.starting + admission.queued > 0);
      await publisher.flush();
      return tally;
    })
  );
}

/** The sandbox's lock is held throughout, so its requests and traffic wait, and then follow it. */
async function move(services: ClusterServices, id: string, tally: Tally): Promise<void> {
  const { host, log, cluster: { link } } = services;
  const row = await reconcile(services, id);
  const machine = host.residents.get(id)?.machine;
  if (!row || !machine) return;
  const timeout = Math.max(1, Math.ceil((row.endAt.getTime() - Date.now()) / 1000));
  await pause(services, machine, true);
  const peer = await handOver(services, id).catch(async (error) => {
    const paused = await reconcile(services, id);
    if (paused?.state === "paused" && paused.nodeId === services.nodeId) {
      await connect(services, { row: paused }, { timeoutSeconds: timeout });
    }
    throw error;
  });
  if (!peer) return void tally.paused++;
  try {
    const answer = await link.send(peer, {
      method: "POST",
      path: `/sandboxes/${id}/connect`,
      caller: { teamId: row.teamId, admin: false },
      hops: FINAL_HOPS - 1,
      body: JSON.stringify({ timeout }),
    });
    if (!answer.ok) throw await refusalOf(answer);
    tally.moved++;
  } catch (err) {
    log.warn(
      { err, sandboxId: id, nodeId: peer.id },
      "A drained sandbox did not resume on its new node, and stays paused",
    );
    tally.paused++;
  }
}
