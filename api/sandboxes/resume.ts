import { bootedAs, ENVD_VERSION, type Manifest, parseManifest, type Shape, sizeOf } from "../../vmm/index.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError, tryAgain } from "../errors.ts";
import { sizesOf } from "../templates/catalogue.ts";
import { type Context, identityOf, type Live, secondsFromNow } from "./context.ts";
import { destroyMachines } from "./end.ts";
import { type SandboxEvent, startPhases } from "./events.ts";
import { requireCanBecome, type SizeRequest, wantedSize } from "./hardware.ts";
import { sharedMountsOf } from "./mounts.ts";
import { egressOf } from "./network.ts";
import { withinQuota } from "./quota.ts";
import type { SandboxRows } from "./rows.ts";
import type { Changes } from "./statements.ts";

export interface ResumeOptions extends SizeRequest {
  timeoutSeconds: number;
  /** False boots a paused sandbox from its disk. */
  memory?: boolean;
  /** Replaces what happens at the next timeout. */
  onTimeout?: SandboxRow["onTimeout"];
}

/** How a sandbox gets a new VM. */
export interface Run {
  manifest: Manifest;
  /** For a restore, in place of the manifest's. */
  size?: Shape;
  /** The manifest is of another sandbox, whose mounts may have been others. */
  isBorrowed?: boolean;
  event: SandboxEvent;
  /** It is given what all such commits change. */
  commit(rows: SandboxRows, changes: Changes, event: SandboxEvent): Promise<SandboxRow>;
}

export async function resumeSandbox(context: Context, row: SandboxRow, options: ResumeOptions): Promise<SandboxRow> {
  const saved = await savedStateOf(context, row);
  const size = wantedSize(sizeOf(saved), options);
  const manifest = options.memory === false || !saved.memory ? bootedAs(saved, size) : saved;
  requireCanBecome(manifest, size, "Connect with memory: false to boot its disk at any size");
  const event = { type: "resumed", message: manifest.memory ? "Resumed" : "Booted from its disk" } as const;
  const commit: Run["commit"] = (rows, changes, event) => {
    const times = {
      endAt: secondsFromNow(options.timeoutSeconds),
      resumedAt: new Date(),
      savedAt: row.savedAt ?? row.endAt,
    };
    return rows.commit(row, { ...changes, ...times, onTimeout: options.onTimeout }, event);
  };
  return (await runFrom(context, { row }, { manifest, size, event, commit })).row;
}

/** For one that is asleep. Its deadline stays as it was. */
export async function wakeSandbox(context: Context, row: SandboxRow): Promise<Required<Live>> {
  return await runFrom(
    context,
    { row },
    {
      manifest: await savedStateOf(context, row),
      event: { type: "woke", message: "Woke" },
      commit: (rows, changes, event) => rows.commit(row, { ...changes, endAt: row.asleepUntil! }, event),
    },
  );
}

/** Gives the sandbox a new VM, in place of the one that it may have. Until the commit, nothing has changed. */
export async function runFrom(context: Context, { row, machine: replaced }: Live, run: Run): Promise<Required<Live>> {
  const { running, host, peers, nodeId } = context;
  const { manifest, size = sizeOf(manifest) } = run;
  if (peers.isShared && row.nodeId !== nodeId) throw tryAgain("The sandbox has just moved to another node");
  const committing = await withinQuota(context, row.teamId, size, row);
  const guest = { manifest, size: run.size, identity: identityOf(row, manifest.defaults), egress: egressOf(row) };
  const own = {
    sharedMounts: sharedMountsOf(row.volumeMounts),
    hasSameVolumes: !run.isBorrowed,
    hookParams: row.extensionParams ?? undefined,
  };
  const machine = await host.start({ ...guest, ...own, tenant: row.teamId, replacing: replaced !== undefined });
  const booted = manifest.memory ? {} : { envdVersion: ENVD_VERSION };
  const runsHere = { state: "running", machineId: machine.id, nodeId, pauseMode: null, asleepUntil: null } as const;
  const changes = { ...runsHere, ...booted, ...sizesOf(machine.record) };
  const event = { ...run.event, data: { ...run.event.data, ...startPhases() } };
  const updated = await committing((rows) => run.commit(rows, changes, event)).catch(async (error) => {
    if (error instanceof ApiError) await machine.destroy();
    // The commit may have gone through, and then this VM is the sandbox. Reconciling will thaw it or end it.
    else if (!machine.gone.aborted) await machine.freeze();
    throw error;
  });
  running.set(updated, machine);
  await destroyMachines(context, row.id, machine.id);
  return { row: updated, machine };
}

export async function savedStateOf({ rows }: Context, row: SandboxRow): Promise<Manifest> {
  const saved = parseManifest((await rows.snapshotOf(row)).manifest);
  endPhase("lookup");
  return saved;
}
