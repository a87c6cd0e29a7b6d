import packageJson from "../../package.json" with { type: "json" };
import type { Host } from "../../vmm/index.ts";
import type { NodeFacts, NodeReport } from "../db/schema/index.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";

/** All of a node's report that the host knows. */
export type HostReport = Omit<NodeReport, "isServing" | "warmSnapshotIds">;

export function hostReport(host: Host, sandboxes: Sandboxes, facts?: NodeFacts): HostReport {
  const { admission, origin } = host;
  const { total, available } = Deno.systemMemoryInfo();
  return {
    version: packageJson.version,
    origin,
    isExhausted: !host.hasRoomFor({ vcpus: 0, memoryMiB: 0 }) || host.layers.freeBytes() <= 0,
    capacity: admission.limits.capacity,
    used: host.used,
    sandboxCount: sandboxes.running.size,
    cpuCount: navigator.hardwareConcurrency,
    memoryTotalBytes: total,
    memoryUsedBytes: total - available,
    launches: sandboxes.launches,
    facts,
  };
}
