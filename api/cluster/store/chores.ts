import type { Host } from "../../../vmm/host.ts";
import type { LayerId } from "../../../vmm/layers/layer-id.ts";
import type { ObjectStore } from "../../../vmm/remote/object-store.ts";
import { runPeriodically } from "../../../vmm/sys/periodic.ts";
import type { Services } from "../../services.ts";
import { collectStoredLayers, keepStoredLayers } from "./collector.ts";
import { evictLocalCopies } from "./eviction.ts";
import type { Publisher } from "./publisher.ts";

/** With the collector's grace, an unused layer stays for an hour. */
const PASS_INTERVAL_MS = 300_000;

/** All that a server with an object store does unasked, whether or not it is one of a cluster. */
export function startStoreChores(
  { db, host, log, cluster }: Services,
  store: ObjectStore,
  publisher: Publisher,
  localLayersBytes: number,
): AsyncDisposable {
  const chores = new AsyncDisposableStack();
  const inUse = (): Promise<LayerId[]> => layersInUse(host);
  const start = (name: string, intervalMs: number, work: () => unknown) =>
    chores.use(runPeriodically(name, intervalMs, log, work));
  start("upload snapshots", 1000, () => publisher.tend());
  start("evict uploaded layers", 5000, () => evictLocalCopies(db, host.layers, localLayersBytes, inUse));
  start("keep the layers in use in the store", 60_000, async () => keepStoredLayers(db, await inUse()));
  start("collect the object store", PASS_INTERVAL_MS, async () => {
    if (cluster?.membership.isFirst ?? true) await collectStoredLayers(db, store);
  });
  return chores;
}

async function layersInUse({ machines, storage, layers }: Host): Promise<LayerId[]> {
  const users = [...machines, ...await storage.holdings()];
  return [...new Set([...users.flatMap((user) => user.layers), ...layers.held()])];
}
