/** Puts a server together from its parts, and takes it apart again. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { Builds } from "../api/builds/builds.ts";
import { watchHostFacts } from "../api/cluster/host-facts.ts";
import { checkBucketAtStart } from "../api/cluster/store/bucket-marks.ts";
import { DataChecker } from "../api/collection/checker.ts";
import { GarbageCollector } from "../api/collection/collector.ts";
import { Inventory } from "../api/collection/inventory.ts";
import { openDatabase } from "../api/db/database.ts";
import { openPrivatePostgres } from "../api/db/private-postgres.ts";
import { Events } from "../api/events/events.ts";
import { Extension } from "../api/extension/extension.ts";
import { type AppParts, createApp } from "../api/http/app.ts";
import { Monitor } from "../api/monitoring/monitor.ts";
import type { Handlers } from "../api/proxy/api-thread.ts";
import { listen } from "../api/proxy/listener.ts";
import { EgressRecords } from "../api/sandboxes/egress-records.ts";
import { Sandboxes } from "../api/sandboxes/sandboxes.ts";
import { Secrets } from "../api/secrets/secrets.ts";
import { newApiKey, Teams } from "../api/teams/teams.ts";
import { Templates } from "../api/templates/templates.ts";
import { Volumes } from "../api/volumes/volumes.ts";
import * as vmm from "../vmm/index.ts";
import { runPeriodically } from "../vmm/sys/periodic.ts";
import { randomId } from "../vmm/sys/random-id.ts";
import { buildSettingsOf } from "./build-settings.ts";
import { DataDir } from "./data-dir.ts";
import { issuerOf, networkOptionsOf, tlsFilesOf } from "./network-settings.ts";
import { secretKeysOf } from "./secret-keys.ts";
import type { Settings } from "./settings.ts";
import { type Lasting, planSharing, share } from "./sharing.ts";

const DETACH_GRACE_MS = 10_000;
/** For answers that are decided to reach their sockets. */
const LAST_ANSWERS_MS = 200;
const WARMED_TEMPLATES = 32;

export interface Server {
  api: AppParts;
  rootKey: string;
  port: number;
  dataDir: DataDir;
  /** Pauses every sandbox and ends every process. If one cannot be paused, this detaches instead and gives false. */
  stop(): Promise<boolean>;
  /** Leaves VMs, the storage daemon and the private PostgreSQL running, for the next server to adopt. */
  detach(): Promise<void>;
}

/** Resolves once a sandbox of `base` can be created. A failure ends no VM that an earlier server left. */
export async function startServer(settings: Settings, log: Logger): Promise<Server> {
  await using parts = new AsyncDisposableStack();
  const dataDir = parts.use(await DataDir.open(settings.dataDir));
  const tls = tlsFilesOf(settings);
  const { apiDefaults, bootArgumentPrefixes, extensionUrl } = settings;
  const hasAgentEnvDefaults = apiDefaults === "agentenv";
  const listener = parts.adopt(
    await listen({ ...settings.listen, tls, hasAgentEnvDefaults, log }),
    (listener) => listener.close(),
  );
  const sharing = planSharing(settings, listener.port);
  const { instanceId, path } = dataDir;
  const { cacheDir } = settings;
  const assets = await vmm.ensureGuestAssets({ cacheDir, progress: (line) => log.info(line) });
  const { diskBytesPerSecond, diskOperationsPerSecond, networkBytesPerSecond } = settings;
  const hypervisor = await vmm.chooseHypervisor({
    choice: settings.hypervisor,
    firecrackerPath: settings.firecracker,
    dataDir: path,
    cacheDir,
    rateLimits: { diskBytesPerSecond, diskOperationsPerSecond, networkBytesPerSecond },
    log,
  });

  const runDir = await vmm.mountRunDir(instanceId);
  let ending: keyof Lasting = await vmm.hasJails(runDir) ? "detach" : "stop";
  const lasting = <T extends Lasting>(part: T): T => parts.adopt(part, async () => void await part[ending]());
  lasting({ detach: () => {}, stop: () => vmm.removeRunDir(runDir) });

  const { db, leaseDb } = parts.use(
    await openDatabase(settings.databaseUrl ?? lasting(await openPrivatePostgres(`${path}/postgres`, log))),
  );
  const store = sharing.store && parts.adopt(await vmm.openObjectStore(sharing.store), (store) => store.close());
  if (store) await checkBucketAtStart(db, store, log);
  const download = store && ((id: string) => vmm.readStoredFile(store, id));
  const layers = new vmm.LayerStore(`${path}/layers`, settings.diskReserveBytes, download);
  const { layerCacheBytes: cacheBytes, registryAuthFile: authFile } = settings;
  const storage = lasting(
    await vmm.openStorage({
      layersDir: layers.dir,
      writableDir: `${path}/writable`,
      runDir,
      diskTransport: settings.diskTransport,
      reserveBytes: layers.reserveBytes,
      sources: { cacheDir: `${path}/blocks`, cacheBytes, store: sharing.store, authFile },
      log,
    }),
  );
  const secretKeys = await secretKeysOf(settings, dataDir, sharing.nodeUrl !== undefined);
  const secrets = new Secrets(db, secretKeys, issuerOf(settings, listener.port), log);
  const network = lasting(
    await vmm.openNetwork({ ...networkOptionsOf(settings), instanceId, credentials: secrets, log }),
  );
  const egress = parts.adopt(new EgressRecords(db), (egress) => egress.flush().catch(() => {}));
  const { memoryOvercommit, cpuOvercommit, queueLength, spareVms, readyPoolBytes, snapshotCacheBytes, guestTimeoutMs } =
    settings;
  const fileServers = lasting(await vmm.FileServers.open(runDir, cacheDir));
  const extension = extensionUrl ? new Extension(extensionUrl, settings.extensionTimeoutMs, log) : undefined;
  // Adopted guests ask for their volumes before there is anyone to answer.
  const opened = Promise.withResolvers<Volumes>();
  const host = lasting(
    await vmm.Host.open({
      ...{ instanceId, runDir, hypervisor, storage, network, layers, assets, log },
      ...{ spareVms, readyPoolBytes, snapshotCacheBytes, guestTimeoutMs },
      hooks: extension,
      credentials: secrets,
      recordEgress: (id, entries) => egress.add(id, entries),
      locateVolume: async (id, access) => (await opened.promise).shared.locate(id, access),
      admission: { memoryOvercommit, cpuOvercommit, queueLength, fullWaitMs: settings.queueWaitMs },
    }),
  );

  const nodeId = await dataDir.kept("node-id", () => randomId().slice(0, 10));
  const rootKey = settings.apiKey ?? await dataDir.kept("api-key", newApiKey);
  const templates = new Templates(db, host, nodeId, log, settings);
  const shared = { db, host, templates, nodeId, log };
  const facts = await watchHostFacts(path);
  const { cluster, uploads, startUploading } = share({ ...shared, leaseDb, facts }, store, sharing, settings);
  const buildSettings = await buildSettingsOf(settings);
  const building = { dir: `${path}/builds`, uploads, secret: rootKey, settings: buildSettings };
  const builds = await Builds.open({ ...shared, ...building, imageUser: hasAgentEnvDefaults ? "root" : "user" });
  const volumes = new Volumes({
    ...{ ...shared, builds, fileServers, peers: cluster },
    localDir: `${path}/volumes`,
    sharedDir: settings.volumesDir,
    defaultLimitMb: Math.ceil(settings.volumeBytes / 2 ** 20),
  });
  const teams = new Teams(db, rootKey);
  const { quotas } = teams;
  await quotas.refresh();
  const events = new Events(
    db,
    { retentionMs: settings.eventRetentionMs, denyList: buildSettings.registries.denyList },
    log,
  );
  const rules = { extension, bootArgumentPrefixes, quotas, lifetimes: settings };
  const sandboxes = new Sandboxes({ ...shared, ...rules, builds, volumes, peers: cluster });
  watchSandboxes(sandboxes, teams, events, log);
  const inventory = new Inventory({ ...shared, sandboxes, volumes, quotas, cluster });
  const collector = new GarbageCollector({ ...shared, sandboxes, cluster });
  const checker = new DataChecker({ ...shared, cluster });
  const domain = settings.domain ?? `brood.localhost:${listener.port}`;
  const spans = wantsTraces()
    ? parts.use(new (await import("../api/monitoring/spans.ts")).SpanExporter(nodeId))
    : undefined;
  const monitor = new Monitor(db, host, sandboxes, templates, spans);
  const subjects = { sandboxes, builds, volumes, secrets, egress, teams, events, cluster };
  const api = { ...shared, ...subjects, collector, checker, inventory, monitor, domain, apiDefaults };

  await cluster.join(sandboxes);
  lasting(cluster);
  opened.resolve(volumes);
  if (startUploading) lasting(startUploading());
  await sandboxes.upkeep.adopt();
  for (const { row } of sandboxes.running.entries) teams.usage.note(row, { isStart: false });
  const base = await templates.builtIns.install();
  host.processes.expect(base.manifest.shape);
  await host.cache.use(base.manifest);
  sandboxes.queries.recentTemplates(WARMED_TEMPLATES).then((used) => templates.warmCache(used))
    .catch((err) => log.warn({ err }, "Cannot warm the snapshot cache"));
  const tasks = parts.use(new AsyncDisposableStack());
  tasks.use(sandboxes.upkeep.startTasks());
  tasks.use(events.startTasks());
  tasks.use(teams.startTasks(log, (id) => sandboxes.running.machineOf(id) !== undefined));
  tasks.use(runPeriodically("measure what teams store", 5000, log, () => inventory.measureSome()));
  tasks.use(volumes.startTasks());
  tasks.use(runPeriodically("ask guests for their egress", 10_000, log, () => host.reportEgress()));
  tasks.use(runPeriodically("record egress", 1000, log, () => egress.flush()));
  tasks.use(runPeriodically("collect unused layers", 20_000, log, () => collector.collect()));
  tasks.use(runPeriodically("fill the ready pool", 2000, log, () => templates.fillReadyPool(settings.readyPool)));
  tasks.use(runPeriodically("repair the built-in templates", 2000, log, () => templates.builtIns.repair()));
  const buildTasks = parts.use(await builds.startTasks());
  await listener.serve(handlersOf(api));
  await cluster.serve();
  templates.builtIns.prepare(settings.preparedTemplates);

  const running = parts.move();
  async function quiesce(): Promise<void> {
    await buildTasks[Symbol.asyncDispose]();
    await sleep(LAST_ANSWERS_MS);
    await listener.close();
    await tasks.disposeAsync();
  }
  return {
    api,
    rootKey,
    port: listener.port,
    dataDir,
    async stop(): Promise<boolean> {
      await cluster.withdraw({ drain: settings.drainOnStop });
      // Together, since a create may be waiting for a build.
      await Promise.all([buildTasks[Symbol.asyncDispose](), sandboxes.stopMaking()]);
      await quiesce();
      await sandboxes.pauseAll();
      ending = sandboxes.running.size === 0 ? "stop" : "detach";
      if (ending === "stop") {
        await host.destroyAll().then(() => collector.collect()).catch((err) => log.warn({ err }, "Cannot tidy up"));
      }
      await running.disposeAsync();
      return ending === "stop";
    },
    async detach(): Promise<void> {
      // Transitions under way get the chance to answer. Those cut short are reconciled, as after a crash.
      await Promise.race([sandboxes.stopMaking().then(() => sandboxes.idle()), sleep(DETACH_GRACE_MS)]);
      await quiesce();
      ending = "detach";
      await running.disposeAsync();
    },
  };
}

function watchSandboxes(sandboxes: Sandboxes, teams: Teams, events: Events, log: Logger): void {
  sandboxes.events.on("change", ({ type }, row) => {
    const { id: sandboxId, teamId: team, endReason: reason, endDetail: detail } = row;
    events.notice();
    teams.usage.note(row, { isStart: type === "created" || type === "resumed" });
    if (type === "reverted") log.warn({ sandboxId, team }, "A sandbox lost its VM, and is back at its last pause");
    if (type === "ended") {
      log[reason === "host_fault" ? "warn" : "info"]({ sandboxId, team, reason, detail }, "A sandbox ended");
    }
  });
}

function wantsTraces(): boolean {
  return ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"].some((name) => Deno.env.get(name));
}

/** All that the proxy's threads ask of this one. */
function handlersOf(api: AppParts): Handlers {
  const { cluster, teams, volumes, domain } = api;
  return {
    fetch: createApp(api).fetch,
    locator: cluster.locator,
    domain,
    isApiKey: (key) => teams.isKey(key),
    async volumeSocket(id, access, linkHeaders): Promise<string | undefined> {
      if (!cluster.isFromPeer(linkHeaders)) return undefined;
      const route = await volumes.shared.locate(id, access as vmm.VolumeAccess, linkHeaders);
      return route && "socketPath" in route ? route.socketPath : undefined;
    },
  };
}
