import type { Host, LayerId } from "../../../vmm/index.ts";
import { runAllPeriodically } from "../../../vmm/sys/periodic.ts";
import type { Cluster } from "../cluster.ts";
import { collectStoredLayers, keepStoredLayers } from "./collector.ts";
import { evictLocalCopies } from "./eviction.ts";
import type { Publisher, PublisherParts } from "./publisher.ts";

/** With the collector's grace, an unused layer stays for an hour. */
const PASS_INTERVAL_MS = 300_000;

/** All that a server with an object store does unasked, whether or not it is one of a cluster. */
export function startStoreTasks(
  { db, host, store, publisher, log }: PublisherParts & { host: Host; publisher: Publisher },
  cluster: Pick<Cluster, "isFirst">,
  localLayersBytes: number,
): AsyncDisposable {
  const inUse = (): Promise<LayerId[]> => layersInUse(host);
  return runAllPeriodically(log, [
    ["upload snapshots", 1000, () => publisher.uploadWaiting()],
    ["evict uploaded layers", 5000, () => evictLocalCopies(db, host.layers, localLayersBytes, inUse)],
    ["keep the layers in use in the store", 60_000, async () => keepStoredLayers(db, await inUse())],
    ["collect the object store", PASS_INTERVAL_MS, () => cluster.isFirst && collectStoredLayers(db, store)],
  ]);
}

async function layersInUse({ machines, storage, layers }: Host): Promise<LayerId[]> {
  const users = [...machines, ...await storage.holdings()];
  return [...new Set([...users.flatMap((user) => user.layers), ...layers.held()])];
}
