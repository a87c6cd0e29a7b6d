import packageJson from "../../package.json" with { type: "json" };
import type { Host } from "../../vmm/host.ts";
import type { NodeReport } from "../db/schema/index.ts";

/** All of a node's report that the host knows. */
export type HostReport = Omit<NodeReport, "isServing" | "warmSnapshotIds">;

export function hostReport(host: Host): HostReport {
  const { admission, origin } = host.parts;
  const { total, available } = Deno.systemMemoryInfo();
  return {
    version: packageJson.version,
    origin,
    isExhausted: !admission.hasRoomFor({ vcpus: 0, memoryMiB: 0 }) || host.layers.freeBytes() <= 0,
    capacity: admission.limits.capacity,
    used: { ...admission.used },
    sandboxCount: host.residents.size,
    cpuCount: navigator.hardwareConcurrency,
    memoryTotalBytes: total,
    memoryUsedBytes: total - available,
  };
}
