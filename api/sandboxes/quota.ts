import type { Shape } from "../../vmm/index.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import type { Context } from "./context.ts";
import type { SandboxRows } from "./rows.ts";
import { stateOf } from "./states.ts";

/** Runs a transition's commit. */
export type Committer = (commit: (rows: SandboxRows) => Promise<SandboxRow>) => Promise<SandboxRow>;

/**
 * For a transition after which a sandbox runs at `size`. It refuses at once what the team's quotas do not allow. What
 * it returns checks again in the commit, since other starts may be under way on any node.
 */
export async function withinQuota(
  { rows, quotas }: Context,
  teamId: string,
  size: Shape,
  before?: SandboxRow,
): Promise<Committer> {
  if (!quotas.limitsRunning(teamId)) return (commit) => commit(rows);
  const counted = before && stateOf(before) === "running" ? before : undefined;
  const more = {
    sandboxes: counted ? 0 : 1,
    vcpus: size.vcpus - (counted?.cpuCount ?? 0),
    memoryMB: size.memoryMiB - (counted?.memoryMb ?? 0),
  };
  quotas.checkRunning(teamId, await rows.runningUse(teamId), more);
  return (commit) =>
    rows.inTeamsTurn(teamId, async (rows) => {
      quotas.checkRunning(teamId, await rows.runningUse(teamId), more);
      return await commit(rows);
    });
}
