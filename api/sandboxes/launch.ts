import { ENVD_VERSION, type Manifest } from "../../vmm/index.ts";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import { isOutage } from "../db/database.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { sizesOf } from "../templates/catalogue.ts";
import { type Context, identityOf, secondsFromNow } from "./context.ts";
import { sharedMountsOf } from "./mounts.ts";
import { egressOf, networkWarnings } from "./network.ts";
import type { Plan } from "./peers.ts";

/** Starts a VM, and only then records it: a crash in between leaves an orphan, which the next server sweeps. */
export async function launchSandbox(
  { rows, running, host, volumes, nodeId }: Context,
  id: string,
  { secure, start, ...plan }: Plan,
  manifest: Manifest,
): Promise<SandboxRow> {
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
    ...sizesOf(manifest),
    ...!manifest.memory && { envdVersion: ENVD_VERSION },
    volumeMounts: claim.mounts,
    nodeId,
    state: "running",
    machineId: machine.id,
    startedAt: new Date(),
    endAt: secondsFromNow(plan.timeoutSeconds),
  } as const;
  const event = { type: "created", message, warnings: networkWarnings(plan.network) } as const;
  const row = await rows.insert(values, event).catch(async (error) => {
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
