import type { Logger } from "pino";
import type { GuestAssets } from "./assets/guest-assets.ts";
import type { Hypervisor } from "./hypervisor/hypervisor.ts";
import { consoleTail, trimConsole } from "./jails/console.ts";
import { hasHalted } from "./jails/ending.ts";
import { Jails } from "./jails/jails.ts";
import type { LayerId } from "./layers/layer-id.ts";
import { Admission } from "./machines/admission.ts";
import { captureLimitsOfThisHost, CaptureQueue } from "./machines/capture-queue.ts";
import { admissionLimits, type AdmissionSettings, isLowOnMemory } from "./machines/host-capacity.ts";
import type { Machine } from "./machines/machine.ts";
import { Machines, type MachinesParts, type StartRequest } from "./machines/machines.ts";
import { MemoryWriters } from "./machines/memory-writers.ts";
import { ReadyPool } from "./machines/ready-pool.ts";
import { SAMPLE_INTERVAL_MS } from "./machines/usage-history.ts";
import { VmProcesses } from "./machines/vm-processes.ts";
import { type Network, NO_EGRESS, OPEN_EGRESS } from "./network/network.ts";
import { Compactor } from "./snapshots/compactor.ts";
import type { Collected, LayerStore } from "./snapshots/layer-store.ts";
import type { DiskImage, Manifest, Origin } from "./snapshots/manifest.ts";
import { originOfThisHost } from "./snapshots/origin.ts";
import { SnapshotCache } from "./snapshots/snapshot-cache.ts";
import type { Storage } from "./storage/client/storage.ts";
import { runPeriodically } from "./sys/periodic.ts";
import { endPhase } from "./sys/trace.ts";

/** Pools are refilled only when this long has passed since the last start, if starts could use every core. */
const QUIET_MS = 100;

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
  snapshotCacheBytes: number;
  guestTimeoutMs: number;
  log: Logger;
}

/** One host's VMs and layers: everything that is alive, as opposed to recorded. */
export class Host {
  readonly layers: LayerStore;
  readonly storage: Storage;
  readonly admission: Admission;
  readonly processes: VmProcesses;
  readonly assets: GuestAssets;
  /** The tools drive of guests that boot now. */
  readonly tools: DiskImage;
  readonly origin: Origin;
  readonly machines: Machines;
  readonly cache: SnapshotCache;
  readonly ready: ReadyPool = new ReadyPool((manifest) => this.#prepare(manifest));
  readonly #tasks = new AsyncDisposableStack();
  #lastStartMs = 0;

  private constructor(private readonly parts: MachinesParts, snapshotCacheBytes: number) {
    ({ layers: this.layers, storage: this.storage, admission: this.admission, processes: this.processes } = parts);
    ({ assets: this.assets, tools: this.tools, origin: this.origin } = parts);
    this.machines = new Machines(parts);
    this.cache = new SnapshotCache(parts.storage, snapshotCacheBytes, parts.log);
  }

  /** Adopts the VMs that an earlier server left. The caller decides which of them stay. */
  static async open(options: HostOptions): Promise<Host> {
    const { hypervisor, storage, layers, log } = options;
    const jails = await Jails.open(options.instanceId, options.runDir, options.network);
    const host = new Host({
      ...options,
      jails,
      processes: new VmProcesses(jails, hypervisor, options.spareVms, log),
      admission: new Admission(admissionLimits(options.admission), isLowOnMemory),
      compactor: new Compactor(layers, storage, log),
      captures: new CaptureQueue(captureLimitsOfThisHost()),
      memoryWriters: new MemoryWriters(),
      tools: await layers.import(options.assets.tools, layers.hold()),
      origin: await originOfThisHost(hypervisor),
    }, options.snapshotCacheBytes);
    await host.machines.adoptAll();
    host.#tasks.use(runPeriodically("refill the pools", 50, log, () => host.#refill()));
    host.#tasks.use(runPeriodically("watch the consoles", 2000, log, () => {
      for (const { jail } of host.machines) {
        trimConsole(jail.home);
        if (hasHalted(consoleTail(jail.home))) jail.kill();
      }
    }));
    host.#tasks.use(runPeriodically("sample busy guests", SAMPLE_INTERVAL_MS, log, async () => {
      for (const vm of host.machines) if (vm.identity.sandboxId && !vm.isFrozen) await vm.usage.refreshIfBusy();
    }));
    return host;
  }

  /** A running guest with the given identity, from the ready pool if it has one. */
  async start(request: StartRequest): Promise<Machine> {
    const machine = this.ready.take(request.manifest);
    try {
      if (!machine) return await this.machines.start(request);
      await machine.setEgress(request.egress);
      await machine.handshake(request.identity);
      endPhase("handshake");
      return machine;
    } catch (error) {
      await machine?.destroy();
      throw error;
    } finally {
      this.#lastStartMs = Date.now();
    }
  }

  /** Removes the layers that neither a VM nor any of `recorded` needs. */
  collect(recorded: () => Promise<Set<LayerId>>): Promise<Collected> {
    return this.layers.collect(async () => {
      const inUse = await recorded();
      await this.cache.retain(inUse);
      for (const id of [...this.machines].flatMap((machine) => machine.layers)) inUse.add(id);
      for (const id of (await this.storage.holdings()).flatMap((holding) => holding.layers)) inUse.add(id);
      for (const id of this.parts.compactor.retain(inUse)) inUse.add(id);
      return inUse;
    });
  }

  /** Gives up the pools and the cache. Sandboxes' VMs keep running. */
  async detach(): Promise<void> {
    await this.#tasks.disposeAsync();
    await this.ready.close();
    await Promise.all([this.parts.processes.close(), this.parts.memoryWriters.close(), this.cache.retain(new Set())]);
  }

  /** Ends every VM, and waits for the merges under way. */
  async destroyAll(): Promise<void> {
    await this.detach();
    await Promise.all([...this.machines].map((machine) => machine.destroy()));
    await this.parts.compactor.idle();
  }

  async stop(): Promise<void> {
    await this.destroyAll();
    await this.parts.jails.close();
  }

  async #refill(): Promise<void> {
    const { admission, processes } = this.parts;
    const spareCores = (): boolean => admission.starting + 2 < navigator.hardwareConcurrency / 2;
    const quiet = (): boolean => admission.starting === 0 && Date.now() - this.#lastStartMs > QUIET_MS;
    while (
      !this.#tasks.disposed && (spareCores() || quiet()) && (await this.ready.adjust() || await processes.adjust())
    );
  }

  async #prepare(manifest: Manifest): Promise<Machine | undefined> {
    const { admission } = this.parts;
    if (admission.queued > 0 || !admission.hasRoomFor(manifest.shape)) return undefined;
    // It runs for a moment before anyone has chosen its policy, so it gets no network until it is frozen.
    const identity = { ...manifest.defaults, sandboxId: "", templateId: "", accessToken: crypto.randomUUID() };
    await using undo = new AsyncDisposableStack();
    const machine = undo.use(await this.machines.start({ manifest, identity, egress: NO_EGRESS, tenant: "" }));
    await machine.freeze();
    await machine.setEgress(OPEN_EGRESS);
    undo.move();
    return machine;
  }
}
