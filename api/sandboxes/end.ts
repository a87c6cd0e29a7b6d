import { endPhase } from "../../vmm/sys/trace.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError, tryAgain } from "../errors.ts";
import { type Context, requireAlive, requireOwn } from "./context.ts";
import { saveVolumes } from "./mounts.ts";

const KILL_ATTEMPTS = 4;

/** Its commit is refused if the row has changed, as it may when the kill did not wait for the lock. It then looks again. */
export async function killSandbox(context: Context, teamId: string, id: string): Promise<SandboxRow> {
  // One that runs here needs no look-up, unless volumes are to be saved before the commit has checked the row.
  const routed = context.running.rowOf(id);
  let known = routed?.volumeMounts.length === 0 ? routed : undefined;
  for (let attempt = 1;; attempt++, known = undefined) {
    const row = requireAlive(requireOwn(known ?? await context.rows.find(id), teamId, id));
    endPhase("lookup");
    if (row.state === "running" && row.nodeId !== context.nodeId) throw tryAgain("The sandbox runs on another node");
    try {
      return await endSandbox(context, row, "killed");
    } catch (error) {
      if (!(error instanceof ApiError) || attempt === KILL_ATTEMPTS) throw error;
    }
  }
}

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
