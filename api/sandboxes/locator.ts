import { isSignedWith } from "../../vmm/index.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import type { Context } from "./context.ts";
import type { HeldSandbox } from "./held-sandbox.ts";
import { type SandboxLocator, type Signer, type Target, tokensOf } from "./routing.ts";
import type { Signers } from "./signers.ts";
import { isAsleep } from "./states.ts";

/** However short its own timeout, a sandbox that traffic woke gets this long. */
const MIN_AWAKE_SECONDS = 300;

interface Locks {
  settled(id: string): Promise<void>;
  exclusively(id: string, work: (sandbox: HeldSandbox) => Promise<void>): Promise<unknown>;
}

/** Finds this node's sandboxes for the proxy. A running one is found without the database. */
export function localLocator({ running, rows }: Context, signers: Signers, locks: Locks): SandboxLocator {
  return {
    async locate(id, { wake }): Promise<Target | undefined> {
      // A frozen VM may be about to go, so see how its transition ends.
      if (running.machineOf(id)?.isFrozen || running.dozing.has(id)) await locks.settled(id);
      running.machineOf(id)?.activity.noteRequest();
      const row = running.targetOf(id) ? undefined : await rows.find(id);
      if (!row || !isSleeping(row)) return running.targetOf(id);
      if (!wake) return { kind: "sleeping", ...tokensOf(row) };
      await locks.exclusively(id, async (sandbox) => {
        if (isAsleep(sandbox.row)) await sandbox.wake();
        else if (isSleeping(sandbox.row)) await sandbox.resume(Math.max(row.timeoutSeconds, MIN_AWAKE_SECONDS));
      });
      return running.targetOf(id);
    },

    isPaused: async (id) => (await rows.find(id))?.state === "paused",

    async accessTokens(link): Promise<Signer[]> {
      const awake = running.ids.flatMap((sandboxId) => {
        const { accessToken } = running.machineOf(sandboxId)!.identity;
        return accessToken && isSignedWith(accessToken, link.method, link.query) ? [{ sandboxId, accessToken }] : [];
      });
      return awake.length > 0 ? awake : await signers.find(link);
    },
  };
}

function isSleeping(row: SandboxRow): boolean {
  return isAsleep(row) || (row.state === "paused" && row.autoResume && row.pauseMode === "full");
}
