/**
 * Makes the host agree with the database. They can differ after a crash, after a VM dies, and after a commit whose
 * outcome an outage hid. Every transition starts from here, so none has to think of those cases.
 */
import { and, eq } from "drizzle-orm";
import type { Machine } from "../../vmm/machines/machine.ts";
import { settleAll } from "../../vmm/sys/settle.ts";
import { type EndReason, sandboxes, type SandboxRow } from "../db/schema/index.ts";
import type { Services } from "../services.ts";
import { egressOf } from "./network.ts";
import { commit, findSandbox, secondsFromNow } from "./rows.ts";

/** Sends the sandbox's traffic to this VM. */
export function moveIn({ host }: Services, row: SandboxRow, machine: Machine): void {
  const { maskRequestHost, httpsPorts } = row.network;
  host.residents.set(row.id, {
    machine,
    tenant: row.teamId,
    maskRequestHost,
    httpsPorts,
    trafficAccessToken: row.trafficAccessToken ?? undefined,
  });
}

/** Ends the sandbox's VMs, all but `spared`. */
export async function moveOut({ host }: Services, sandboxId: string, spared?: string): Promise<void> {
  if (host.residents.get(sandboxId)?.machine.id !== spared) host.residents.delete(sandboxId);
  const others = [...host.machines].filter(({ id, identity }) => identity.sandboxId === sandboxId && id !== spared);
  await Promise.all(others.map((machine) => machine.destroy()));
}

export async function endSandbox(
  services: Services,
  row: SandboxRow,
  endReason: EndReason,
  endDetail?: string,
): Promise<SandboxRow> {
  const changes = { state: "ended", endAt: new Date(), endReason, endDetail, snapshotId: null } as const;
  const ended = await commit(services, row, changes, `Ended: ${endReason}${endDetail ? ` (${endDetail})` : ""}`);
  const level = endReason === "host_fault" ? "warn" : "info";
  services.log[level]({ sandboxId: row.id, reason: endReason, detail: endDetail }, "A sandbox ended");
  await moveOut(services, row.id);
  return ended;
}

/** Returns the row as it is afterwards. The caller holds the sandbox's lock. */
export async function reconcile(services: Services, id: string): Promise<SandboxRow | undefined> {
  const { db, host, nodeId } = services;
  let row = await findSandbox(db, id);
  if (!row) return undefined;
  const resident = host.residents.get(id)?.machine;
  if (row.nodeId === nodeId && row.state === "paused" && resident?.id === row.machineId && !resident.gone.aborted) {
    // A pause was committed, but its caller was told that it failed, and the guest has run on since.
    const endAt = secondsFromNow(row.timeoutSeconds);
    row = await commit(services, row, { state: "running", pauseMode: null, endAt }, "Ran on after a failed pause");
  }
  if (row.nodeId !== nodeId || row.state !== "running") {
    await moveOut(services, id);
    return row;
  }

  await moveOut(services, id, row.machineId);
  const machine = host.machines.get(row.machineId);
  if (!machine || machine.gone.aborted) {
    const ending = await machine?.diagnose() ?? host.machines.lost.get(row.machineId);
    return endSandbox(services, row, ending?.reason ?? "host_fault", ending?.detail ?? "Its VM was lost with the host");
  }
  await machine.setEgress(egressOf(row.network));
  if (machine !== resident) await machine.recover();
  moveIn(services, row, machine);
  return row;
}

/** Reconciles every sandbox whose row and VM do not plainly match, except those in mid-transition. */
export async function reconcileAll(services: Services): Promise<void> {
  const { db, host, nodeId } = services;
  const running = await db.select({ id: sandboxes.id, machineId: sandboxes.machineId }).from(sandboxes)
    .where(and(eq(sandboxes.nodeId, nodeId), eq(sandboxes.state, "running")));
  const recorded = new Set(running.map((row) => row.machineId));
  await reconcileEach(services, [
    ...running.filter(({ id, machineId }) => host.residents.get(id)?.machine.id !== machineId).map(({ id }) => id),
    ...[...host.machines].filter(({ id }) => !recorded.has(id)).map(({ identity }) => identity.sandboxId),
  ]);
}

export function reconcileDead(services: Services): Promise<void> {
  const dead = [...services.host.residents].filter(([, { machine }]) => machine.gone.aborted);
  return reconcileEach(services, dead.map(([id]) => id));
}

/** At start-up nothing is in mid-transition, so a VM that no running sandbox claims is an orphan. */
export async function adoptSandboxes(services: Services): Promise<void> {
  const { host, log } = services;
  await reconcileAll(services);
  const orphans = [...host.machines].filter((machine) =>
    host.residents.get(machine.identity.sandboxId)?.machine !== machine
  );
  await Promise.all(orphans.map((machine) => machine.destroy()));
  if (host.residents.size > 0) log.info({ count: host.residents.size }, "Adopted running sandboxes");
}

async function reconcileEach(services: Services, ids: string[]): Promise<void> {
  const { locks } = services.host;
  const idle = [...new Set(ids)].filter((id) => id !== "" && !locks.isHeld(id));
  await settleAll(idle.map((id) => locks.run(id, () => reconcile(services, id))));
}
