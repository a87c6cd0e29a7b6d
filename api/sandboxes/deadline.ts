/** Deadlines live in the database alone, so they survive a restart, and none falls due during an outage. */
import { VmmError } from "../../vmm/sys/errors.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import { type Context, type Live, secondsFromNow } from "./context.ts";
import { endSandbox } from "./end.ts";
import { pauseSandbox } from "./pause.ts";

const PAUSE_RETRY_SECONDS = 30;

/** Never shortens it. */
export async function extendDeadline({ rows }: Context, row: SandboxRow, seconds: number): Promise<SandboxRow> {
  const endAt = secondsFromNow(seconds);
  return endAt > row.endAt ? await rows.commit(row, { endAt }) : row;
}

export function requireDeadline({ row, machine }: Live): SandboxRow {
  if (!machine) throw new ApiError("conflict", "The sandbox is paused, and so has no timeout. Connect to resume it.");
  return row;
}

/** Pauses the sandbox, if its deadline has passed. It does not reconcile first, since that could fail for ever. */
export async function pauseIfDue(context: Context, id: string): Promise<void> {
  const row = await context.rows.find(id);
  const machine = context.running.machineOf(id);
  if (row?.state !== "running" || row.onTimeout === "kill" || row.endAt > new Date()) return;
  if (machine?.id !== row.machineId || machine.gone.aborted) return;
  try {
    await pauseSandbox(context, machine, row.onTimeout === "pause");
  } catch (error) {
    // Its owner asked that it be kept, so it runs on until it can be.
    const message = `Could not pause at its timeout: ${
      error instanceof VmmError ? error.message : "an internal error"
    }`;
    await context.rows.commit(row, { endAt: secondsFromNow(PAUSE_RETRY_SECONDS) }, { type: "updated", message });
    throw error;
  }
}

export async function endIfDue(context: Context, id: string): Promise<void> {
  const row = await context.rows.find(id);
  if (row?.state !== "running" || row.onTimeout !== "kill" || row.endAt > new Date()) return;
  await endSandbox(context, row, "timed_out");
}
