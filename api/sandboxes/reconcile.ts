/**
 * Makes the host agree with the database. They can differ after a crash, after a VM dies, and after a commit whose
 * outcome an outage hid. Every transition starts from here, so none has to think of those cases.
 */
import type { SandboxRow } from "../db/schema/index.ts";
import { type Context, secondsFromNow } from "./context.ts";
import { destroyMachines } from "./end.ts";
import { saveVolumes } from "./mounts.ts";
import { egressOf } from "./network.ts";

/** Returns the row as it is afterwards. */
export async function reconcile(context: Context, id: string): Promise<SandboxRow | undefined> {
  const { rows, running, host, nodeId } = context;
  let row = await rows.find(id);
  // Nobody could reach or end a VM that has no row.
  if (!row) return void await destroyMachines(context, id);
  const routed = running.machineOf(id);
  if (row.nodeId === nodeId && row.state === "paused" && routed?.id === row.machineId && !routed.gone.aborted) {
    // A pause was committed, but its caller was told that it failed, and the guest has run on since.
    const endAt = row.asleepUntil ?? secondsFromNow(row.timeoutSeconds);
    const changes = { state: "running", pauseMode: null, endAt, asleepUntil: null } as const;
    row = await rows.commit(row, changes, { type: "resumed", message: "Ran on after a failed pause" });
  }
  if (row.nodeId !== nodeId || row.state !== "running") {
    await destroyMachines(context, id);
    return row;
  }

  await destroyMachines(context, id, row.machineId);
  const machine = host.machines.get(row.machineId);
  if (!machine || machine.gone.aborted) {
    const ending = await machine?.diagnose() ?? host.machines.lost.get(row.machineId);
    // What cannot be saved of them must not keep the sandbox from ending.
    await saveVolumes(context, row).catch(() => {});
    row = await rows.commitLoss(row, ending ?? { reason: "host_fault", detail: "Its VM was lost with the host" });
    await destroyMachines(context, id);
    return row;
  }
  await machine.setEgress(egressOf(row));
  if (machine !== routed) await machine.recover();
  running.set(row, machine);
  return row;
}

/** The sandboxes whose row and VM do not plainly match. */
export async function findMismatched({ rows, running, host }: Context): Promise<string[]> {
  const recorded = await rows.runningHere();
  const claimed = new Set(recorded.map((row) => row.machineId));
  return [
    ...recorded.filter(({ id, machineId }) => running.machineOf(id)?.id !== machineId).map(({ id }) => id),
    ...[...host.machines].filter(({ id }) => !claimed.has(id)).map(({ identity }) => identity.sandboxId),
  ].filter(Boolean);
}
