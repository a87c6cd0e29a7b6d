import type { SandboxRow } from "../db/schema/index.ts";
import type { Context } from "./context.ts";
import { saveVolumes } from "./mounts.ts";

/** It needs nothing from the guest or its network, and no lock: any transition under way then fails at its commit. */
export async function endSandbox(
  context: Context,
  row: SandboxRow,
  reason: "killed" | "timed_out" | "expired",
): Promise<SandboxRow> {
  await saveVolumes(context, row);
  const ended = await context.rows.commitEnd(row, reason);
  await destroyMachines(context, row.id);
  return ended;
}

/** Ends the sandbox's VMs, all but `spared`. */
export async function destroyMachines({ running, host }: Context, sandboxId: string, spared?: string): Promise<void> {
  if (running.machineOf(sandboxId)?.id !== spared) running.delete(sandboxId);
  const others = [...host.machines].filter(({ id, identity }) =>
    sandboxId && identity.sandboxId === sandboxId && id !== spared
  );
  await Promise.all(others.map((machine) => machine.destroy()));
}
