import { and, eq, isNotNull } from "drizzle-orm";
import { sandboxes, type SandboxRow } from "../db/schema/index.ts";
import type { LocalTarget, SandboxLocator, Target } from "../proxy/locator.ts";
import type { Services } from "../services.ts";
import { connect } from "./pause.ts";
import { reconcile } from "./reconcile.ts";
import { findSandbox } from "./rows.ts";

/** However short its own timeout, a sandbox that traffic woke gets this long. */
const MIN_AWAKE_SECONDS = 300;

/** Traffic to a running sandbox never touches the database, so it flows through an outage. */
export function createLocator(services: Services): SandboxLocator {
  const { db, host } = services;

  function local(sandboxId: string): LocalTarget | undefined {
    const resident = host.residents.get(sandboxId);
    if (!resident || resident.machine.gone.aborted) return undefined;
    const { machine: { address, gone, identity }, ...routing } = resident;
    return { kind: "local", guestAddress: address, gone, accessToken: identity.accessToken, ...routing };
  }

  async function wake(sandboxId: string): Promise<void> {
    const row = await reconcile(services, sandboxId);
    if (isSleeping(row)) {
      await connect(services, { row }, { timeoutSeconds: Math.max(row.timeoutSeconds, MIN_AWAKE_SECONDS) });
    }
  }

  return {
    async locate(sandboxId, options): Promise<Target | undefined> {
      // A frozen VM may be about to go, so see how its transition ends.
      if (host.residents.get(sandboxId)?.machine.isFrozen) await host.locks.run(sandboxId, () => Promise.resolve());
      const running = local(sandboxId);
      if (running) return running;
      const row = await findSandbox(db, sandboxId);
      if (!isSleeping(row)) return local(sandboxId);
      if (!options.wake) {
        return {
          kind: "sleeping",
          accessToken: row.accessToken ?? undefined,
          trafficAccessToken: row.trafficAccessToken ?? undefined,
        };
      }
      await host.locks.run(sandboxId, () => wake(sandboxId));
      return local(sandboxId);
    },

    async accessTokens(): Promise<{ sandboxId: string; accessToken: string }[]> {
      const running = [...host.residents.values()].map(({ machine }) => machine.identity);
      const sleeping = await db.select({ sandboxId: sandboxes.id, accessToken: sandboxes.accessToken }).from(sandboxes)
        .where(and(eq(sandboxes.state, "paused"), sandboxes.autoResume, isNotNull(sandboxes.accessToken))).catch(
          () => [],
        );
      return [...running, ...sleeping].flatMap(({ sandboxId, accessToken }) =>
        accessToken ? [{ sandboxId, accessToken }] : []
      );
    },
  };
}

function isSleeping(row: SandboxRow | undefined): row is SandboxRow {
  return row?.state === "paused" && row.autoResume && row.pauseMode === "full";
}
