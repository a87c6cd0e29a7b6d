/** Puts a server together from its parts, and takes it apart again. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { createApp } from "../api/app.ts";
import { newApiKey } from "../api/auth.ts";
import { Builder } from "../api/builds/builder.ts";
import { tendBuilds } from "../api/builds/upkeep.ts";
import { startChores } from "../api/chores.ts";
import { collectGarbage } from "../api/collection.ts";
import { openDatabase } from "../api/db/database.ts";
import { openPrivatePostgres } from "../api/db/private-postgres.ts";
import { listen } from "../api/listener.ts";
import { pauseAll } from "../api/sandboxes/expiry.ts";
import { createLocator } from "../api/sandboxes/locator.ts";
import { adoptSandboxes } from "../api/sandboxes/reconcile.ts";
import type { Services } from "../api/services.ts";
import { Telemetry } from "../api/telemetry.ts";
import { installBuiltIns } from "../api/templates/built-in.ts";
import { warmSnapshotCache } from "../api/templates/warming.ts";
import { ensureGuestAssets } from "../vmm/assets/ensure.ts";
import { Host } from "../vmm/host.ts";
import { chooseHypervisor } from "../vmm/hypervisor/choose.ts";
import { openNetwork } from "../vmm/network/open-network.ts";
import { readStoredFile } from "../vmm/remote/stored-layers.ts";
import { hasJails, mountRunDir, removeRunDir } from "../vmm/run-dir.ts";
import { LayerStore } from "../vmm/snapshots/layer-store.ts";
import { openStorage } from "../vmm/storage/client/open-storage.ts";
import { randomId } from "../vmm/sys/random-id.ts";
import { buildSettingsOf } from "./build-settings.ts";
import { DataDir } from "./data-dir.ts";
import { tlsFilesOf } from "./network-settings.ts";
import type { Settings } from "./settings.ts";
import { openStore, planSharing, startSharing } from "./sharing.ts";

const DETACH_GRACE_MS = 10_000;

export interface Server {
  services: Services;
  port: number;
  dataDir: DataDir;
  /** Pauses every sandbox and ends every process. If one cannot be paused, this detaches instead and gives false. */
  stop(): Promise<boolean>;
  /** Leaves VMs, the storage daemon and the private PostgreSQL running, for the next server to adopt. */
  detach(): Promise<void>;
}

/** Something that runs on without the server, unless it is stopped. */
interface Lasting {
  detach(): unknown;
  stop(): unknown;
}

/** Resolves once a sandbox of `base` can be created. A failure ends no VM that an earlier server left. */
export async function startServer(settings: Settings, log: Logger): Promise<Server> {
  await using parts = new AsyncDisposableStack();
  const dataDir = parts.use(await DataDir.open(settings.dataDir));
  const tls = tlsFilesOf(settings);
  const listener = parts.adopt(await listen({ ...settings.listen, tls, log }), (listener) => listener.close());
  const sharing = planSharing(settings, listener.port);
  const { instanceId, path } = dataDir;
  const { cacheDir } = settings;
  const assets = await ensureGuestAssets({ cacheDir, progress: (line) => log.info(line) });
  const { diskBytesPerSecond, diskOperationsPerSecond, networkBytesPerSecond } = settings;
  const hypervisor = await chooseHypervisor({
    choice: settings.hypervisor,
    firecrackerPath: settings.firecracker,
    dataDir: path,
    cacheDir,
    rateLimits: { diskBytesPerSecond, diskOperationsPerSecond, networkBytesPerSecond },
    log,
  });

  const runDir = await mountRunDir(instanceId);
  let ending: keyof Lasting = await hasJails(runDir) ? "detach" : "stop";
  const lasting = <T extends Lasting>(part: T): T => parts.adopt(part, async () => void await part[ending]());
  lasting({ detach: () => {}, stop: () => removeRunDir(runDir) });

  const { db } = parts.use(
    await openDatabase(settings.databaseUrl ?? lasting(await openPrivatePostgres(`${path}/postgres`, log))),
  );
  const store = sharing.store && parts.adopt(await openStore(sharing.store), (store) => store.close());
  const layers = new LayerStore(
    `${path}/layers`,
    settings.diskReserveBytes,
    store && ((id) => readStoredFile(store, id)),
  );
  const storage = lasting(
    await openStorage({
      layersDir: layers.dir,
      writableDir: `${path}/writable`,
      runDir,
      diskTransport: settings.diskTransport,
      reserveBytes: layers.reserveBytes,
      sources: { cacheDir: `${path}/blocks`, cacheBytes: settings.layerCacheBytes, store: sharing.store },
      log,
    }),
  );
  const { sandboxCidr: cidr, allowedRanges, deniedRanges, dnsServers } = settings;
  const network = lasting(await openNetwork({ instanceId, cidr, allowedRanges, deniedRanges, dnsServers, log }));
  const { memoryOvercommit, cpuOvercommit, queueLength, spareVms, snapshotCacheBytes, guestTimeoutMs } = settings;
  const host = lasting(
    await Host.open({
      ...{ instanceId, runDir, hypervisor, storage, network, layers, assets, log },
      ...{ spareVms, snapshotCacheBytes, guestTimeoutMs },
      admission: { memoryOvercommit, cpuOvercommit, queueLength, fullWaitMs: settings.queueWaitMs },
    }),
  );

  const services: Services = {
    db,
    host,
    builder: await Builder.open(`${path}/builds`, await buildSettingsOf(settings)),
    log,
    telemetry: new Telemetry(),
    nodeId: await dataDir.kept("node-id", () => randomId().slice(0, 10)),
    domain: settings.domain ?? `brood.localhost:${listener.port}`,
    rootKey: settings.apiKey ?? await dataDir.kept("api-key", newApiKey),
  };
  if (store) lasting(await startSharing(services, store, sharing, settings));
  await adoptSandboxes(services);
  const base = await installBuiltIns(services);
  host.parts.processes.expect(base.manifest.shape);
  await host.cache.use(base.manifest);
  warmSnapshotCache(services).catch((err) => log.warn({ err }, "Cannot warm the snapshot cache"));
  const chores = parts.use(startChores(services, settings.readyPool));
  const builds = parts.use(await tendBuilds(services));
  const locator = services.cluster?.locator(createLocator(services)) ?? createLocator(services);
  listener.serve({ fetch: createApp(services).fetch, locator, domain: services.domain });
  await services.cluster?.serve();

  const running = parts.move();
  async function quiesce(): Promise<void> {
    await builds[Symbol.asyncDispose]();
    await listener.close();
    await chores[Symbol.asyncDispose]();
  }
  return {
    services,
    port: listener.port,
    dataDir,
    async stop(): Promise<boolean> {
      await services.cluster?.withdraw({ drain: settings.drainOnStop });
      await quiesce();
      await pauseAll(services);
      ending = host.residents.size === 0 ? "stop" : "detach";
      if (ending === "stop") {
        await host.destroyAll().then(() => collectGarbage(services)).catch((err) =>
          log.warn({ err }, "Cannot tidy up")
        );
      }
      await running.disposeAsync();
      return ending === "stop";
    },
    async detach(): Promise<void> {
      // Transitions under way get the chance to answer. Those cut short are reconciled, as after a crash.
      await Promise.race([host.locks.idle(), sleep(DETACH_GRACE_MS)]);
      await quiesce();
      ending = "detach";
      await running.disposeAsync();
    },
  };
}
