import type { EndReason, SandboxRow } from "../db/schema/index.ts";
import type { Context } from "./context.ts";
import { endedEvent } from "./events.ts";

export async function endSandbox(
  context: Context,
  row: SandboxRow,
  endReason: EndReason,
  endDetail?: string,
): Promise<SandboxRow> {
  const changes = { state: "ended", endAt: new Date(), endReason, endDetail, snapshotId: null } as const;
  const ended = await context.rows.commit(row, changes, endedEvent(endReason, endDetail));
  await destroyMachines(context, row.id);
  return ended;
}

/** Ends the sandbox's VMs, all but `spared`. */
export async function destroyMachines({ running, host }: Context, sandboxId: string, spared?: string): Promise<void> {
  if (running.machineOf(sandboxId)?.id !== spared) running.delete(sandboxId);
  const others = [...host.machines].filter(({ id, identity }) => identity.sandboxId === sandboxId && id !== spared);
  await Promise.all(others.map((machine) => machine.destroy()));
}
