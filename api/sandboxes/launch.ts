import { ENVD_VERSION, type Manifest, sizeOf } from "../../vmm/index.ts";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import { isOutage } from "../db/database.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { sizesOf } from "../templates/catalogue.ts";
import { type Context, identityOf, secondsFromNow } from "./context.ts";
import { startPhases } from "./events.ts";
import { sharedMountsOf } from "./mounts.ts";
import { egressOf, networkWarnings } from "./network.ts";
import type { Plan } from "./peers.ts";
import { withinQuota } from "./quota.ts";

/** Starts a VM, and only then records it: a crash in between leaves an orphan, which the next server sweeps. */
export async function launchSandbox(
  context: Context,
  id: string,
  { secure, start, ...plan }: Plan,
  manifest: Manifest,
): Promise<SandboxRow> {
  const { running, host, volumes, nodeId } = context;
  const committing = await withinQuota(context, plan.teamId, start?.size ?? sizeOf(manifest));
  const own = {
    id,
    accessToken: secure ? randomSecret() : null,
    trafficAccessToken: plan.network.allowPublicTraffic === false ? randomSecret() : null,
  };
  const identity = identityOf({ ...own, ...plan }, manifest.defaults);
  await using claim = await volumes.drives.claim({ id, teamId: plan.teamId }, plan.volumeMounts ?? [], manifest);
  const guest = { manifest, identity, egress: egressOf({ id, ...plan }), sharedMounts: sharedMountsOf(claim.mounts) };
  const machine = await host.start({
    ...guest,
    ...start,
    tenant: plan.teamId,
    hookParams: plan.extensionParams ?? undefined,
  });
  const message = plan.parentId ? `Forked from ${plan.parentId}` : `Created from ${plan.alias ?? plan.templateId}`;
  const values = {
    ...plan,
    ...own,
    ...sizesOf(machine.record),
    ...!manifest.memory && { envdVersion: ENVD_VERSION },
    volumeMounts: claim.mounts,
    sourceId: plan.sourceId ?? plan.parentId,
    nodeId,
    state: "running",
    machineId: machine.id,
    startedAt: new Date(),
    endAt: secondsFromNow(plan.timeoutSeconds),
  } as const;
  const event = { type: "created", message, warnings: networkWarnings(plan.network), data: startPhases() } as const;
  const row = await committing((rows) => rows.insert(values, event)).catch(async (error) => {
    // The commit may have gone through, and then a repeat with the same key gets this VM. If not, reconciling ends it.
    if (isOutage(error)) claim.keep();
    if (plan.idempotencyKey && isOutage(error)) await machine.freeze().catch(() => machine.destroy());
    else await machine.destroy();
    throw error;
  });
  claim.keep();
  running.set(row, machine);
  return row;
}
