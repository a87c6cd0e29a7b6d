import type { Machine } from "../../vmm/machines/machine.ts";
import type { Manifest } from "../../vmm/snapshots/manifest.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import { isOutage } from "../db/database.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import type { Services } from "../services.ts";
import { egressOf } from "./network.ts";
import { moveIn, moveOut } from "./reconcile.ts";
import { type Changes, commit, commitPause, manifestOf, secondsFromNow } from "./rows.ts";
import { findLive, identityOf, type Live, type SandboxKey } from "./transition.ts";

/** Taking a VM apart keeps a core busy for a while. It can wait until the caller has its answer. */
const ANSWER_FIRST_MS = 5;

/** A sandbox that runs here is paused without a look-up, since the commit checks all that one would. */
export function pauseSandbox(services: Services, key: SandboxKey, memory: boolean): Promise<void> {
  const { locks, residents } = services.host;
  return locks.run(key.id, async () => {
    const resident = residents.get(key.id);
    const isPlainlyRunning = resident?.tenant === key.teamId && !resident.machine.isFrozen;
    const { machine } = isPlainlyRunning ? resident : await findLive(services, key);
    if (!machine) throw new ApiError(409, "The sandbox is already paused");
    try {
      await pause(services, machine, memory);
    } catch (error) {
      // If the sandbox has ended or moved, that is the news.
      if (!isOutage(error)) await findLive(services, key);
      throw error;
    }
  });
}

/** On stable storage when it returns. After a failure the sandbox runs on. The caller holds its lock. */
export async function pause(services: Services, machine: Machine, memory: boolean): Promise<void> {
  using capture = await machine.capture({ memory, stayFrozen: true });
  try {
    await capture.sync();
    endPhase("sync");
    await commitPause(services, machine, capture.manifest);
  } catch (error) {
    if (!machine.gone.aborted) await machine.thaw();
    throw error;
  }
  services.host.residents.delete(machine.identity.sandboxId);
  setTimeout(() => machine.destroy(), ANSWER_FIRST_MS);
}

export interface ConnectOptions {
  timeoutSeconds: number;
  /** False boots a paused sandbox from its disk. */
  memory?: boolean;
  /** Replaces what happens at the next timeout. */
  onTimeout?: SandboxRow["onTimeout"];
}

/** Resumes a paused sandbox, or extends the deadline of a running one. It never shortens it. */
export async function connect(
  services: Services,
  { row, machine }: Live,
  options: ConnectOptions,
): Promise<SandboxRow> {
  if (machine) {
    const endAt = secondsFromNow(options.timeoutSeconds);
    return endAt > row.endAt ? commit(services, row, { endAt }) : row;
  }
  const saved = await manifestOf(services.db, row);
  endPhase("lookup");
  const manifest = options.memory === false ? { ...saved, memory: undefined } : saved;
  const changes = (): Changes => ({ endAt: secondsFromNow(options.timeoutSeconds), onTimeout: options.onTimeout });
  return runFrom(services, { row }, manifest, changes, manifest.memory ? "Resumed" : "Booted from its disk");
}

/** Gives the sandbox a new VM, in place of the one that it may have. Until the commit, nothing has changed. */
export async function runFrom(
  services: Services,
  { row, machine: replaced }: Live,
  manifest: Manifest,
  changes: () => Changes,
  event: string,
): Promise<SandboxRow> {
  const { host, nodeId } = services;
  if (services.cluster && row.nodeId !== nodeId) {
    throw new ApiError(503, "The sandbox has just moved to another node", { retry: true });
  }
  const machine = await host.start({
    manifest,
    identity: identityOf(row, manifest.defaults),
    egress: egressOf(row.network),
    tenant: row.teamId,
    replacing: replaced !== undefined,
  });
  const running = { state: "running", machineId: machine.id, nodeId, pauseMode: null } as const;
  const updated = await commit(services, row, { ...changes(), ...running }, event).catch(async (error) => {
    // The commit may have gone through, and then this VM is the sandbox. Reconciling will thaw it or end it.
    await machine.freeze();
    throw error;
  });
  moveIn(services, updated, machine);
  await moveOut(services, row.id, machine.id);
  return updated;
}
