import type { Host, Shape } from "../../vmm/index.ts";
import { ifExists, namesIn } from "../../vmm/sys/files.ts";
import { memoryOfProcess } from "../../vmm/sys/process-usage.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";

/** One figure that is read when Prometheus asks. */
export interface Metric {
  name: string;
  help: string;
  kind?: "counter";
  /** A value, or values by the label `by`. */
  values: number | Record<string, number>;
  by?: string;
}

/** This node's state, for `/metrics`. */
export async function currentMetrics(host: Host, sandboxes: Sandboxes): Promise<Metric[]> {
  const { admission, processes } = host;
  // An outage is just when the other figures are wanted.
  const recorded = await sandboxes.queries.countHereByState().catch(() => undefined);

  const memory = { owned: 0, shared: 0 };
  for (const { jail } of host.machines) {
    const { ownedBytes, sharedBytes } = await memoryOfProcess(jail.pid);
    memory.owned += ownedBytes;
    memory.shared += sharedBytes;
  }
  let layerBytes = 0;
  for (const name of await namesIn(host.layers.dir)) {
    layerBytes += ((await ifExists(Deno.stat(`${host.layers.dir}/${name}`)))?.blocks ?? 0) * 512;
  }
  const caches = { snapshots: host.cache.counts, spare_vms: processes.counts, ready_sandboxes: host.ready.counts };
  const counted = (outcome: "hits" | "misses"): Record<string, number> =>
    Object.fromEntries(Object.entries(caches).map(([name, counts]) => [name, counts[outcome]]));

  const byTeam = Object.entries(Object.groupBy(sandboxes.running.entries, ({ row }) => row.teamId));
  const ofTeams = (value: (size: Shape) => number): Record<string, number> =>
    Object.fromEntries(
      byTeam.map(([team, own]) => [team, own!.reduce((sum, { machine }) => sum + value(machine.size), 0)]),
    );

  // dprint-ignore
  return [
    { name: "database_up", help: "Whether the database answers", values: recorded ? 1 : 0 },
    { name: "sandboxes", help: "Sandboxes on this node; ended ones count for a day", by: "state",
      values: { ...recorded && { paused: 0, ended: 0 }, ...recorded, running: sandboxes.running.size } },
    { name: "starts", help: "VMs waiting to start, and starting", by: "state",
      values: { queued: admission.queued, starting: admission.starting } },
    { name: "pool_size", help: "What is ready ahead of need", by: "pool",
      values: { spare_vms: processes.size, ready_sandboxes: host.ready.size } },
    { name: "cache_hits_total", help: "Starts that found what they needed", kind: "counter", by: "cache",
      values: counted("hits") },
    { name: "cache_misses_total", help: "Starts that did not", kind: "counter", by: "cache", values: counted("misses") },
    { name: "snapshot_cache_bytes", help: "Template memory held in RAM", values: host.cache.sizeBytes },
    { name: "vm_memory_bytes", help: "RAM that VMs own, and file pages that they map, each counted once", by: "kind",
      values: memory },
    { name: "promised_memory_bytes", help: "The sizes of all guests, added up", values: admission.used.memoryMiB * 2 ** 20 },
    { name: "promised_vcpus", help: "The vCPUs of all guests", values: admission.used.vcpus },
    { name: "memory_short", help: "Whether the host is too short of memory to start VMs",
      values: Number(host.memory.level !== "ample") },
    { name: "team_sandboxes", help: "Sandboxes that are awake on this node", by: "team", values: ofTeams(() => 1) },
    { name: "team_vcpus", help: "Their vCPUs", by: "team", values: ofTeams(({ vcpus }) => vcpus) },
    { name: "team_memory_bytes", help: "Their memory sizes", by: "team", values: ofTeams((size) => size.memoryMiB * 2 ** 20) },
    { name: "disk_bytes", help: "Sealed layers, and free space above the reserve", by: "kind",
      values: { layers: layerBytes, free: Math.max(0, host.layers.freeBytes()) } },
  ];
}
