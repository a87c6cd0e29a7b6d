import type { Logger } from "pino";
import type { GuestAssets } from "./assets/guest-assets.ts";
import type { Hypervisor, Shape } from "./hypervisor/hypervisor.ts";
import { Jails } from "./jails/jails.ts";
import type { LayerId } from "./layers/layer-id.ts";
import { Admission } from "./machines/admission.ts";
import { captureLimitsOfThisHost, CaptureQueue } from "./machines/capture-queue.ts";
import type { MachineHooks } from "./machines/hooks.ts";
import { admissionLimits, type AdmissionSettings } from "./machines/host-capacity.ts";
import type { Machine } from "./machines/machine.ts";
import { Machines, type MachinesParts, type StartRequest } from "./machines/machines.ts";
import { MemoryGauge } from "./machines/memory-gauge.ts";
import { MemoryWriters } from "./machines/memory-writers.ts";
import { MountedTemplates } from "./machines/mounted-templates.ts";
import { ReadyPool } from "./machines/ready-pool.ts";
import { Refiller } from "./machines/refiller.ts";
import { SpareProcesses } from "./machines/spare-processes.ts";
import { needsTrust } from "./machines/trust.ts";
import { BUSY_CPU_SHARE, SAMPLE_INTERVAL_MS } from "./machines/usage-history.ts";
import type { EgressEntry } from "./network/egress-log.ts";
import type { CredentialSource, EgressPolicy, Network } from "./network/network.ts";
import type { LocateVolume } from "./network/volume-gate.ts";
import { Runners } from "./runners/runners.ts";
import { Compactor } from "./snapshots/compactor.ts";
import type { Collected, LayerStore } from "./snapshots/layer-store.ts";
import type { DiskImage, Origin } from "./snapshots/manifest.ts";
import { originOfThisHost } from "./snapshots/origin.ts";
import { isSameShape, sizeOf } from "./snapshots/sizes.ts";
import { SnapshotCache } from "./snapshots/snapshot-cache.ts";
import type { Storage } from "./storage/client/storage.ts";
import { runPeriodically } from "./sys/periodic.ts";
import { memoryOfProcess } from "./sys/process-usage.ts";
import { endPhase } from "./sys/trace.ts";

/** Pools shrink with time, and grow when room comes free, of which nothing else tells them. */
const POOL_REVIEW_MS = 2000;
/** After this long without work, a guest's page cache counts as cold. */
const RECLAIM_AFTER_MS = 45_000;

export interface HostOptions {
  instanceId: string;
  runDir: string;
  hypervisor: Hypervisor;
  storage: Storage;
  network: Network;
  layers: LayerStore;
  assets: GuestAssets;
  admission: AdmissionSettings;
  spareVms: number;
  readyPoolBytes: number;
  snapshotCacheBytes: number;
  guestTimeoutMs: number;
  hooks?: MachineHooks;
  locateVolume: LocateVolume;
  credentials: CredentialSource;
  recordEgress(sandboxId: string, entries: EgressEntry[]): void;
  log: Logger;
}

/** One host's VMs and layers: everything that is alive, as opposed to recorded. */
export class Host {
  readonly layers: LayerStore;
  readonly storage: Storage;
  readonly admission: Admission;
  readonly processes: SpareProcesses;
  readonly assets: GuestAssets;
  /** The tools drive of guests that boot now. */
  readonly tools: DiskImage;
  readonly origin: Origin;
  readonly machines: Machines;
  readonly cache: SnapshotCache;
  readonly ready: ReadyPool;
  readonly mounted: MountedTemplates;
  readonly #network: Network;
  readonly #refiller: Refiller;
  readonly #tasks = new AsyncDisposableStack();

  private constructor(private readonly parts: MachinesParts, readonly memory: MemoryGauge, options: HostOptions) {
    const { snapshotCacheBytes, readyPoolBytes } = options;
    this.#network = options.network;
    ({ layers: this.layers, storage: this.storage, admission: this.admission, processes: this.processes } = parts);
    ({ assets: this.assets, tools: this.tools, origin: this.origin } = parts);
    this.machines = new Machines(parts);
    this.cache = new SnapshotCache(parts.storage, snapshotCacheBytes, parts.log);
    this.ready = new ReadyPool({
      hasRoomFor: (shape) => parts.admission.queued === 0 && parts.admission.hasRoomFor(shape),
      prepare: async (manifest) => {
        const machine = await this.machines.prepare(manifest);
        return { machine, ownBytes: (await memoryOfProcess(machine.jail.pid)).ownedBytes };
      },
    }, readyPoolBytes);
    this.mounted = new MountedTemplates(this.machines, parts.admission);
    this.#refiller = new Refiller([this.mounted, this.ready, parts.processes], parts.log);
  }

  /** Adopts the VMs that an earlier server left. The caller decides which of them stay. */
  static async open(options: HostOptions): Promise<Host> {
    const { hypervisor, storage, layers, log } = options;
    const jails = await Jails.open(options.instanceId, options.runDir, options.network);
    await using undo = new AsyncDisposableStack();
    const { instanceId, runDir, guestTimeoutMs, spareVms, credentials } = options;
    const runners: Runners = await Runners.open({
      ...{ instanceId, runDir, guestTimeoutMs },
      driver: hypervisor.settings,
      slots: options.network.slotSettings,
      idleNamespaces: spareVms,
    }, {
      locateVolume: options.locateVolume,
      authority: () => credentials.authority(),
      lookUpCredential: (owner, placeholder) => credentials.lookUpCredential(owner, placeholder),
      egress(id, entries): void {
        const sandboxId = host.machines.get(id)?.identity.sandboxId;
        if (sandboxId) options.recordEgress(sandboxId, entries);
      },
    });
    undo.defer(() => runners.close());
    const memory = new MemoryGauge(() => jails.memoryRooms());
    const isLowOnMemory = (): boolean => memory.level !== "ample";
    const host: Host = new Host(
      {
        ...options,
        jails,
        runners,
        processes: new SpareProcesses(runners, hypervisor.identity.version, spareVms, log),
        admission: new Admission(admissionLimits(options.admission), isLowOnMemory, () => host.ready.giveWay()),
        compactor: new Compactor(layers, storage, log),
        captures: new CaptureQueue(captureLimitsOfThisHost()),
        memoryWriters: new MemoryWriters(),
        tools: await layers.import(options.assets.tools, layers.hold()),
        origin: await originOfThisHost(hypervisor),
      },
      memory,
      options,
    );
    await host.machines.adoptAll();
    host.#tasks.defer(() => host.#refiller.close());
    host.#tasks.use(runPeriodically("review the pools", POOL_REVIEW_MS, log, () => {
      if (isLowOnMemory()) host.ready.giveWay();
      host.#refiller.wake();
    }));
    host.#tasks.use(runPeriodically("look at the guests", SAMPLE_INTERVAL_MS, log, async () => {
      for (const machine of await host.sampleActivity()) void machine.usage.refresh();
      host.reclaim(RECLAIM_AFTER_MS);
    }));
    undo.move();
    return host;
  }

  /** What the VMs add up to, less those of the ready pool, which give way. */
  get used(): Shape {
    return less(this.admission.used, this.ready.held);
  }

  hasRoomFor(shape: Shape): boolean {
    return this.admission.hasRoomFor(less(shape, this.ready.held));
  }

  /** A running guest with the given identity, from the ready pool if it has one. */
  async start(request: StartRequest): Promise<Machine> {
    using _start = this.#refiller.duringStart();
    this.layers.assertRoom();
    // A guest that was restored ahead has the drives and size of its snapshot, whatever this one is to have.
    const { manifest, size = sizeOf(manifest) } = request;
    const machine = manifest.drives || !isSameShape(size, sizeOf(manifest)) ? undefined : this.ready.take(manifest);
    if (!machine) return await this.machines.start(request);
    try {
      await machine.setEgress(request.egress);
      await machine.announce(request.identity.sandboxId, false, request.hookParams);
      await machine.shareVolumes(request);
      await machine.handshake(request.identity);
      endPhase("handshake");
      await machine.mount(request);
      await machine.trustAuthority();
      return machine;
    } catch (error) {
      await machine.destroy();
      throw error;
    }
  }

  /** Brings each VM's `activity` up to date, and gives the sandboxes' VMs that are busy. */
  async sampleActivity(): Promise<Machine[]> {
    return (await this.parts.runners.activity()).flatMap((sample) => {
      const machine = this.machines.get(sample.id);
      machine?.activity.note(sample);
      return machine && isLiveSandbox(machine) && sample.cpuShare > BUSY_CPU_SHARE ? [machine] : [];
    });
  }

  /** Begins to take page cache back from the guests that have grown, and have been idle that long. Says if any has. */
  reclaim(minIdleMs: number): boolean {
    // Only its guests report the pages that they free.
    if (this.origin.hypervisor.name !== "firecracker") return false;
    const grown = [...this.machines].filter(isLiveSandbox)
      .filter(({ activity }) => activity.isWorthReclaiming && activity.idleMs >= minIdleMs)
      .sort((a, b) => b.activity.ownBytes - a.activity.ownBytes).slice(0, 2 * navigator.hardwareConcurrency);
    for (const machine of grown) void machine.reclaim();
    return grown.length > 0;
  }

  /** Resolves once `recordEgress` has all that guests have tried so far. */
  reportEgress(): Promise<void> {
    return this.parts.runners.reportEgress();
  }

  /** Throws if this host could not put the policy in force. */
  async checkEgress(policy: EgressPolicy): Promise<void> {
    await this.#network.checkServers(policy);
    if (needsTrust(policy)) await this.parts.credentials.authority();
  }

  /** Removes the layers that neither a VM nor any of `recorded` needs. */
  collect(recorded: () => Promise<Set<LayerId>>): Promise<Collected> {
    return this.layers.collect(async () => {
      const inUse = await recorded();
      for (const id of this.mounted.retain(inUse)) inUse.add(id);
      await Promise.all([this.cache.retain(inUse), this.ready.retain(inUse)]);
      for (const id of [...this.machines].flatMap((machine) => machine.layers)) inUse.add(id);
      for (const id of (await this.storage.holdings()).flatMap((holding) => holding.layers)) inUse.add(id);
      for (const id of this.parts.compactor.retain(inUse)) inUse.add(id);
      return inUse;
    });
  }

  /** Gives up the pools and the cache. Sandboxes' VMs keep running. */
  async detach(): Promise<void> {
    await this.#endPools();
    await this.parts.runners.close();
  }

  /** Ends every VM, and waits for the merges under way. */
  async destroyAll(): Promise<void> {
    await this.#endPools();
    await Promise.all([...this.machines].map((machine) => machine.destroy()));
    await this.parts.compactor.idle();
  }

  async stop(): Promise<void> {
    await this.destroyAll();
    await this.parts.runners.close();
    await this.parts.jails.close();
  }

  async #endPools(): Promise<void> {
    await this.#tasks.disposeAsync();
    this.mounted.retain(new Set());
    await Promise.all([
      this.ready.close(),
      this.parts.processes.close(),
      this.parts.memoryWriters.close(),
      this.cache.retain(new Set()),
    ]);
  }
}

function isLiveSandbox({ identity, isFrozen }: Machine): boolean {
  return identity.sandboxId !== "" && !isFrozen;
}

function less(a: Shape, b: Shape): Shape {
  return { vcpus: a.vcpus - b.vcpus, memoryMiB: a.memoryMiB - b.memoryMiB };
}
