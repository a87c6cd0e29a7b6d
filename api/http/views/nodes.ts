/** A node as the API shows it. */
import type { Schemas } from "../../../openapi/client.ts";
import type { NodeState } from "../../cluster/cluster.ts";

export function nodeView(
  { id, status, url, seenAt, report }: NodeState,
  clusterID: string,
  paused = { count: 0, vcpus: 0, memoryMiB: 0 },
): Schemas["Node"] {
  const { version, origin, sandboxCount, used, cpuCount, memoryTotalBytes, memoryUsedBytes, launches, facts } = report;
  const { hypervisor: { name: hypervisor, version: hypervisorVersion, accelerator }, cpu, hostKernel } = origin;
  return {
    ...{ id, clusterID, status, version, hypervisor, sandboxCount },
    address: url,
    lastSeenAt: seenAt?.toISOString(),
    platform: { hypervisorVersion, accelerator, cpu, hostKernel },
    serviceInstanceID: facts?.instanceId,
    commit: facts?.commit,
    machineInfo: facts?.machine,
    createSuccesses: launches?.succeeded,
    createFails: launches?.failed,
    sandboxStartingCount: launches?.underWay,
    sandboxPausedCount: paused.count,
    metrics: {
      ...{ cpuCount, memoryTotalBytes, memoryUsedBytes },
      allocatedCPU: used.vcpus,
      allocatedMemoryBytes: used.memoryMiB * 2 ** 20,
      pausedAllocatedCPU: paused.vcpus,
      pausedAllocatedMemoryBytes: paused.memoryMiB * 2 ** 20,
      cpuPercent: facts?.cpuPercent,
      disks: facts?.disks,
    },
  };
}
