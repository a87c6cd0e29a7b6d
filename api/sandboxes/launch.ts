import type { Manifest } from "../../vmm/index.ts";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { sizesOf } from "../templates/catalogue.ts";
import { type Context, identityOf, secondsFromNow } from "./context.ts";
import { egressOf } from "./network.ts";
import type { Plan } from "./peers.ts";
import { ifStillRecorded } from "./rows.ts";

/** Starts a VM, and only then records it: a crash in between leaves an orphan, which the next server sweeps. */
export async function launchSandbox(
  { rows, running, host, nodeId }: Context,
  id: string,
  { secure, ...plan }: Plan,
  manifest: Manifest,
): Promise<SandboxRow> {
  const own = {
    id,
    accessToken: secure ? randomSecret() : null,
    trafficAccessToken: plan.network.allowPublicTraffic === false ? randomSecret() : null,
  };
  const identity = identityOf({ ...own, ...plan }, manifest.defaults);
  await using undo = new AsyncDisposableStack();
  const machine = undo.use(
    await host.start({ manifest, identity, egress: egressOf(plan.network), tenant: plan.teamId }),
  );
  const message = plan.parentId ? `Forked from ${plan.parentId}` : `Created from ${plan.alias ?? plan.templateId}`;
  const row = await rows.insert(
    {
      ...plan,
      ...own,
      ...sizesOf(manifest),
      nodeId,
      state: "running",
      machineId: machine.id,
      snapshotId: ifStillRecorded(plan.snapshotId),
      startedAt: new Date(),
      endAt: secondsFromNow(plan.timeoutSeconds),
    },
    { type: "created", message },
  );
  undo.move();
  running.set(row, machine);
  return row;
}
