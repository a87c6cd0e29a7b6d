import type { GuestDefaults, GuestIdentity } from "../../envd/wire.ts";
import type { Machine } from "../../vmm/machines/machine.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import type { Services } from "../services.ts";
import { reconcile } from "./reconcile.ts";
import { findSandbox, requireAlive, requireOwn } from "./rows.ts";

/** A sandbox, as one team asks for it. */
export interface SandboxKey {
  teamId: string;
  id: string;
}

/** `machine` is there exactly when the sandbox is running. */
export interface Live {
  row: SandboxRow;
  machine?: Machine;
}

/** Runs `work` alone on a sandbox that has not ended. It takes no signal: it finishes even if the caller leaves. */
export function transition<T>(services: Services, key: SandboxKey, work: (live: Live) => Promise<T>): Promise<T> {
  return services.host.locks.run(key.id, async () => {
    const live = await findLive(services, key);
    try {
      return await work(live);
    } catch (error) {
      // If the VM died under us, that is the news.
      if (live.machine?.jail.exited.aborted) await findLive(services, key);
      throw error;
    }
  });
}

/** Refuses a sandbox that has ended, is another team's or runs elsewhere. The caller holds its lock. */
export async function findLive(services: Services, { teamId, id }: SandboxKey): Promise<Live> {
  const row = requireAlive(requireOwn(await reconcile(services, id), teamId, id));
  endPhase("lookup");
  const machine = services.host.residents.get(id)?.machine;
  if (row.state === "running" && !machine) {
    throw new ApiError(503, "The sandbox runs on another node", { retry: true });
  }
  return { row, machine };
}

/** The row, ended or not, without waiting for a transition that is under way. */
export async function readSandbox(services: Services, { teamId, id }: SandboxKey): Promise<SandboxRow> {
  const { db, host } = services;
  const hasDied = host.residents.get(id)?.machine.gone.aborted;
  return requireOwn(
    await (hasDied ? host.locks.run(id, () => reconcile(services, id)) : findSandbox(db, id)),
    teamId,
    id,
  );
}

export function identityOf(
  { id, templateId, accessToken }: Pick<SandboxRow, "id" | "templateId" | "accessToken">,
  defaults: GuestDefaults,
): GuestIdentity {
  return { ...defaults, sandboxId: id, templateId, accessToken: accessToken ?? undefined };
}
