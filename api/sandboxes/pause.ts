import { eq } from "drizzle-orm";
import type { Machine } from "../../vmm/index.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import { sandboxes, type SandboxRow } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import type { Context } from "./context.ts";
import type { SandboxEvent } from "./events.ts";
import { saveVolumes } from "./mounts.ts";
import { wakeSandbox } from "./resume.ts";

/** Taking a VM apart keeps a core busy for a while. It can wait until the caller has its answer. */
const ANSWER_FIRST_MS = 5;

/** On stable storage when it returns. After a failure the sandbox runs on. With `sleep`, it goes on counting as running. */
export async function pauseSandbox(
  context: Context,
  machine: Machine,
  memory: boolean,
  sleep?: SandboxEvent,
): Promise<SandboxRow> {
  const { rows, running } = context;
  const tenant = running.teamOf(machine.identity.sandboxId);
  using capture = await machine.capture({ memory, stayFrozen: true, tenant });
  try {
    await capture.sync();
    endPhase("sync");
    const row = await rows.commitPause(machine, capture.manifest, sleep);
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

/** Its memory is saved already. Only the guest can flush its disk, though. */
export async function pauseAsleep(context: Context, row: SandboxRow, memory: boolean): Promise<SandboxRow> {
  if (!memory) return await pauseSandbox(context, (await wakeSandbox(context, row)).machine, false);
  const isStillAsleep = eq(sandboxes.asleepUntil, row.asleepUntil!);
  const event = { type: "paused", message: "Paused" } as const;
  return await context.rows.commit(row, { asleepUntil: null, endAt: new Date() }, event, isStillAsleep);
}

export async function requireHealthy(machine: Machine): Promise<void> {
  if (await machine.guest.isHealthy()) return;
  const message = "The sandbox's daemon does not answer, so it was not paused. It runs on.";
  throw new ApiError("unavailable", message, { errorCode: "guest_unresponsive" });
}
