/** Deadlines live in the database alone, so they survive a restart, and none falls due during an outage. */
import { VmmError } from "../../vmm/sys/errors.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { type Context, type Live, requireRunning, secondsFromNow } from "./context.ts";
import { endSandbox } from "./end.ts";
import { pauseAsleep, pauseSandbox } from "./pause.ts";
import { deadlineOf, isAsleep, stateOf } from "./states.ts";

const PAUSE_RETRY_SECONDS = 30;

/** Only a move with a `reason` goes into the sandbox's log. */
export function moveDeadline(
  { rows }: Context,
  row: SandboxRow,
  seconds: number,
  reason?: string,
): Promise<SandboxRow> {
  const time = secondsFromNow(seconds);
  const event = { message: reason ?? `Timeout set to ${seconds} s`, isMinor: !reason, data: { set_timeout: time } };
  return rows.commit(row, isAsleep(row) ? { asleepUntil: time } : { endAt: time }, { type: "updated", ...event });
}

/** Never shortens it. */
export async function extendDeadline(context: Context, row: SandboxRow, seconds: number): Promise<SandboxRow> {
  return secondsFromNow(seconds) > deadlineOf(row) ? await moveDeadline(context, row, seconds) : row;
}

export function requireDeadline(live: Live): SandboxRow {
  return requireRunning(live, "The sandbox is paused, and so has no timeout. Connect to resume it.");
}

/** Pauses the sandbox, if its deadline has passed. It does not reconcile first, since that could fail for ever. */
export async function pauseIfDue(context: Context, id: string): Promise<void> {
  const row = await context.rows.find(id);
  const machine = context.running.machineOf(id);
  if (!row || !isDue(row) || row.onTimeout === "kill") return;
  if (!isAsleep(row) && (machine?.id !== row.machineId || machine.gone.aborted)) return;
  const memory = row.onTimeout === "pause";
  try {
    await (isAsleep(row) ? pauseAsleep(context, row, memory) : pauseSandbox(context, machine!, memory));
  } catch (error) {
    // Its owner asked that it be kept, so it runs on until it can be.
    const cause = error instanceof VmmError ? error.message : "an internal error";
    await moveDeadline(context, row, PAUSE_RETRY_SECONDS, `Could not pause at its timeout: ${cause}`);
    throw error;
  }
}

export async function endIfDue(context: Context, id: string): Promise<void> {
  const row = await context.rows.find(id);
  if (row && isDue(row) && row.onTimeout === "kill") await endSandbox(context, row, "timed_out");
}

function isDue(row: SandboxRow): boolean {
  return stateOf(row) === "running" && deadlineOf(row) <= new Date();
}
