import type { GuestDefaults, GuestIdentity, Host, Machine } from "../../vmm/index.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError, notFound } from "../errors.ts";
import type { Quotas } from "../teams/quotas.ts";
import type { Volumes } from "../volumes/volumes.ts";
import type { Peers } from "./peers.ts";
import type { RoutingTable } from "./routing.ts";
import type { SandboxRows } from "./rows.ts";
import { stateOf } from "./states.ts";

/** What each transition is given. It has no locks: `Sandboxes` takes the sandbox's before it calls one. */
export interface Context {
  rows: SandboxRows;
  running: RoutingTable;
  host: Host;
  volumes: Volumes;
  quotas: Quotas;
  peers: Peers;
  nodeId: string;
}

/** A sandbox that has not ended. `machine` is there exactly when it is running. */
export interface Live {
  row: SandboxRow;
  machine?: Machine;
}

export function identityOf(
  { id, templateId, accessToken }: Pick<SandboxRow, "id" | "templateId" | "accessToken">,
  defaults: GuestDefaults,
): GuestIdentity {
  return { ...defaults, sandboxId: id, templateId, accessToken: accessToken ?? undefined };
}

export function secondsFromNow(seconds: number): Date {
  return new Date(Date.now() + seconds * 1000);
}

/** Another team's sandbox does not exist, as far as this one can tell. */
export function requireOwn(row: SandboxRow | undefined, teamId: string, id: string): SandboxRow {
  if (row?.teamId !== teamId) throw notFound("The sandbox", id);
  return row;
}

/** Asleep counts as running. */
export function requireRunning({ row }: Live, refusal = "The sandbox is paused"): SandboxRow {
  if (stateOf(row) !== "running") throw new ApiError("conflict", refusal);
  return row;
}

export function requireAlive(row: SandboxRow): SandboxRow {
  if (row.state !== "ended") return row;
  throw new ApiError(
    "not_found",
    `The sandbox ${JSON.stringify(row.id)} was not found: it has ended (${row.endReason})`,
  );
}
