import type { Origin, Shape } from "../../vmm/index.ts";
import type { NodeReport, SnapshotRow } from "../db/schema/index.ts";
import type { Member } from "./membership.ts";
import type { HostReport } from "./report.ts";

/** Nodes whose free shares fall in the same fraction of capacity count as equally free. */
const FREE_LEVELS = 4;

/** What is to be started. */
export interface Demand {
  shape: Shape;
  /** What its memory was saved on. Without it, any node will do. */
  origin?: Origin;
  snapshotId?: string;
  /** The node that has its layers on disk. */
  holderId?: string;
  /** The object store does not have them yet, so any other node would have to wait. */
  isOnlyOnHolder?: boolean;
}

export function demandOf({ id, nodeId, manifest: { shape, size, memory }, uploadedAt }: SnapshotRow): Demand {
  return {
    shape: size ?? shape,
    origin: memory?.origin,
    snapshotId: id,
    holderId: nodeId,
    isOnlyOnHolder: !uploadedAt,
  };
}

type Candidate = Pick<Member, "id" | "isLive" | "isDrained" | "report">;

export function takesSandboxes({ isLive, isDrained, report }: Candidate): boolean {
  return isLive && !isDrained && report.isServing;
}

/** How many more VMs of that shape fit. */
export function roomFor({ capacity, used, isExhausted }: HostReport, { vcpus, memoryMiB }: Shape): number {
  const fitting = Math.min((capacity.vcpus - used.vcpus) / vcpus, (capacity.memoryMiB - used.memoryMiB) / memoryMiB);
  return isExhausted ? 0 : Math.max(0, Math.floor(fitting));
}

/**
 * The nodes that can start it, best first: the freest, then those that have its layers, then `nearId`, which saves a
 * hop. Full nodes come last, since they can still queue it.
 */
export function rankNodes<T extends Candidate>(candidates: readonly T[], demand: Demand, nearId: string): T[] {
  const merits = ({ id, report }: T): number[] => [
    Number(!demand.isOnlyOnHolder || id === demand.holderId),
    roomFor(report, demand.shape) > 0 ? Math.ceil(freeShare(report) * FREE_LEVELS) : -1,
    Number(id === demand.holderId || report.warmSnapshotIds.includes(demand.snapshotId ?? "")),
    Number(id === nearId),
    freeShare(report),
  ];
  return candidates.filter((node) => takesSandboxes(node) && mayRestore(node.report.origin, demand.origin))
    .map((node) => ({ node, merits: merits(node) }))
    .sort((a, b) => b.merits.map((merit, i) => merit - a.merits[i]).find((lead) => lead !== 0) ?? 0)
    .map(({ node }) => node);
}

/** Counts a VM against a node until its next report does, so that a burst does not all go to one node. */
export function book({ report: { used } }: Candidate, { vcpus, memoryMiB }: Shape): void {
  used.vcpus += vcpus;
  used.memoryMiB += memoryMiB;
}

function freeShare({ capacity, used }: NodeReport): number {
  return 1 - Math.max(used.vcpus / capacity.vcpus, used.memoryMiB / capacity.memoryMiB);
}

/** Only the node itself can be sure: an older Firecracker's snapshot needs that binary. */
function mayRestore({ hypervisor, cpu }: Origin, saved: Origin | undefined): boolean {
  return !saved || cpu === saved.cpu && hypervisor.name === saved.hypervisor.name
      && hypervisor.accelerator === saved.hypervisor.accelerator
      && hypervisor.version.localeCompare(saved.hypervisor.version, "en", { numeric: true }) >= 0;
}
