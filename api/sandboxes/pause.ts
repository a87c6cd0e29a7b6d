import type { Machine } from "../../vmm/index.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import type { Context } from "./context.ts";
import { saveVolumes } from "./mounts.ts";

/** Taking a VM apart keeps a core busy for a while. It can wait until the caller has its answer. */
const ANSWER_FIRST_MS = 5;

/** On stable storage when it returns. After a failure the sandbox runs on. */
export async function pauseSandbox(context: Context, machine: Machine, memory: boolean): Promise<SandboxRow> {
  const { rows, running } = context;
  const tenant = running.teamOf(machine.identity.sandboxId);
  using capture = await machine.capture({ memory, stayFrozen: true, tenant });
  try {
    await capture.sync();
    endPhase("sync");
    const row = await rows.commitPause(machine, capture.manifest);
    running.delete(row.id);
    setTimeout(() => machine.destroy(), ANSWER_FIRST_MS);
    // In case it is resumed and then lost with its host. Its end saves them again.
    await saveVolumes(context, row).catch(() => {});
    return row;
  } catch (error) {
    if (!machine.gone.aborted) await machine.thaw();
    throw error;
  }
}
