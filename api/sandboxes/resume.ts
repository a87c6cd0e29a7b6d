import { ENVD_VERSION, type Manifest, parseManifest } from "../../vmm/index.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { tryAgain } from "../errors.ts";
import { type Context, identityOf, type Live, secondsFromNow } from "./context.ts";
import { destroyMachines } from "./end.ts";
import type { SandboxEvent } from "./events.ts";
import { sharedMountsOf } from "./mounts.ts";
import { egressOf } from "./network.ts";
import type { Changes } from "./rows.ts";

export interface ResumeOptions {
  timeoutSeconds: number;
  /** False boots a paused sandbox from its disk. */
  memory?: boolean;
  /** Replaces what happens at the next timeout. */
  onTimeout?: SandboxRow["onTimeout"];
}

export async function resumeSandbox(context: Context, row: SandboxRow, options: ResumeOptions): Promise<SandboxRow> {
  const saved = parseManifest((await context.rows.snapshotOf(row)).manifest);
  endPhase("lookup");
  const manifest = options.memory === false ? { ...saved, memory: undefined } : saved;
  const changes = (): Changes => ({
    endAt: secondsFromNow(options.timeoutSeconds),
    onTimeout: options.onTimeout,
    savedAt: row.savedAt ?? row.endAt,
  });
  const message = manifest.memory ? "Resumed" : "Booted from its disk";
  return runFrom(context, { row }, manifest, changes, { type: "resumed", message });
}

/** Gives the sandbox a new VM, in place of the one that it may have. Until the commit, nothing has changed. */
export async function runFrom(
  context: Context,
  { row, machine: replaced }: Live,
  manifest: Manifest,
  changes: () => Changes,
  event: SandboxEvent,
): Promise<SandboxRow> {
  const { rows, running, host, peers, nodeId } = context;
  if (peers.isShared && row.nodeId !== nodeId) throw tryAgain("The sandbox has just moved to another node");
  const guest = { manifest, identity: identityOf(row, manifest.defaults), egress: egressOf(row) };
  const own = {
    sharedMounts: sharedMountsOf(row.volumeMounts),
    hasSameVolumes: true,
    hookParams: row.extensionParams ?? undefined,
  };
  const machine = await host.start({ ...guest, ...own, tenant: row.teamId, replacing: replaced !== undefined });
  const booted = manifest.memory ? {} : { envdVersion: ENVD_VERSION };
  const runsHere = { state: "running", machineId: machine.id, nodeId, pauseMode: null, ...booted } as const;
  const updated = await rows.commit(row, { ...changes(), ...runsHere }, event).catch(async (error) => {
    // The commit may have gone through, and then this VM is the sandbox. Reconciling will thaw it or end it.
    if (!machine.gone.aborted) await machine.freeze();
    throw error;
  });
  running.set(updated, machine);
  await destroyMachines(context, row.id, machine.id);
  return updated;
}
