import { and, eq, lte } from "drizzle-orm";
import { VmmError } from "../../vmm/sys/errors.ts";
import { sandboxes } from "../db/schema/index.ts";
import type { Services } from "../services.ts";
import { pause } from "./pause.ts";
import { endSandbox, reconcile } from "./reconcile.ts";
import { commit, secondsFromNow } from "./rows.ts";

const PAUSE_RETRY_SECONDS = 30;
const CONCURRENT_PAUSES = 8;

/** Deadlines live in the database alone, so they survive a restart, and none falls due during an outage. */
export async function expireDue(services: Services): Promise<void> {
  const { db, host, nodeId, log } = services;
  if (host.residents.size === 0) return;
  const due = await db.select({ id: sandboxes.id }).from(sandboxes)
    .where(and(eq(sandboxes.nodeId, nodeId), eq(sandboxes.state, "running"), lte(sandboxes.endAt, new Date())));
  // Not awaited, so that one slow pause delays no other deadline.
  for (const { id } of due.filter(({ id }) => !host.locks.isHeld(id))) {
    host.locks.run(id, () => expire(services, id)).catch((err) =>
      log.warn({ err, sandboxId: id }, "Cannot expire a sandbox")
    );
  }
}

async function expire(services: Services, id: string): Promise<void> {
  const row = await reconcile(services, id);
  const machine = services.host.residents.get(id)?.machine;
  if (!row || !machine || row.endAt > new Date()) return;
  if (row.onTimeout === "kill") return void await endSandbox(services, row, "timed_out");
  try {
    await pause(services, machine, row.onTimeout === "pause");
  } catch (error) {
    // Its owner asked that it be kept, so it runs on until it can be.
    const why = error instanceof VmmError ? error.message : "an internal error";
    await commit(
      services,
      row,
      { endAt: secondsFromNow(PAUSE_RETRY_SECONDS) },
      `Could not pause at its timeout: ${why}`,
    );
    throw error;
  }
}

/** Pauses every sandbox on this node. Those that cannot be paused stay among the host's residents, running. */
export async function pauseAll(services: Services): Promise<void> {
  const { host, log } = services;
  await host.locks.idle();
  const ids = [...host.residents.keys()].values();
  await Promise.all(Array.from({ length: CONCURRENT_PAUSES }, async () => {
    for (const id of ids) {
      await host.locks.run(id, async () => {
        const row = await reconcile(services, id);
        const machine = host.residents.get(id)?.machine;
        if (row && machine) await pause(services, machine, true);
      }).catch((err) => log.error({ err, sandboxId: id }, "Cannot pause a sandbox"));
    }
  }));
}
