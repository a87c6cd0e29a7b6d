/** A sandbox as clients see it. To them one that is asleep is running, though its row says paused. */
import { and, eq, isNotNull, isNull, or, type SQL, sql } from "drizzle-orm";
import { sandboxes, type SandboxRow } from "../db/schema/index.ts";

const { state, asleepUntil, endAt, retentionSetAt, retentionSeconds } = sandboxes;

export const IN_STATE: Record<SandboxRow["state"], SQL> = {
  running: or(eq(state, "running"), and(eq(state, "paused"), isNotNull(asleepUntil)))!,
  paused: and(eq(state, "paused"), isNull(asleepUntil))!,
  ended: eq(state, "ended"),
};

export const DEADLINE: SQL = sql`case when ${state} = 'paused' then ${asleepUntil} else ${endAt} end`;

export const HAS_EXPIRED: SQL = sql`${state} = 'paused' and ${retentionSeconds} is not null and ${asleepUntil} is null
  and greatest(${endAt}, ${retentionSetAt}) + make_interval(secs => ${retentionSeconds}) <= now()`;

export function isAsleep(row: SandboxRow): boolean {
  return row.state === "paused" && row.asleepUntil !== null;
}

export function stateOf(row: SandboxRow): SandboxRow["state"] {
  return isAsleep(row) ? "running" : row.state;
}

/** For one that does not run, when it stopped. */
export function deadlineOf(row: SandboxRow): Date {
  return isAsleep(row) ? row.asleepUntil! : row.endAt;
}

export function expiryOf(row: SandboxRow): Date | undefined {
  if (stateOf(row) !== "paused" || row.retentionSeconds === null) return undefined;
  return new Date(Math.max(row.endAt.getTime(), row.retentionSetAt?.getTime() ?? 0) + row.retentionSeconds * 1000);
}
