import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import type { GuestIdentity } from "../../envd/wire.ts";
import type { GuestAssets } from "../assets/guest-assets.ts";
import type { Shape } from "../hypervisor/hypervisor.ts";
import type { Ending } from "../jails/ending.ts";
import { type EgressPolicy, OPEN_EGRESS } from "../network/network.ts";
import type { Runners, VmProcess } from "../runners/runners.ts";
import { explainDamage } from "../snapshots/check.ts";
import { type DiskImage, layersOf, type Manifest, type Origin } from "../snapshots/manifest.ts";
import { whyCannotRestore } from "../snapshots/origin.ts";
import { isSameShape, sizeOf } from "../snapshots/sizes.ts";
import { errorOf, VmmError } from "../sys/errors.ts";
import { settleAll } from "../sys/settle.ts";
import { endPhase } from "../sys/trace.ts";
import type { Admission, Ticket } from "./admission.ts";
import { machineIdOf, openDrives, releaseDrives } from "./drives.ts";
import { Machine, type MachineParts, type Mounts } from "./machine.ts";
import { type MachineRecord, readRecord, RECORD_VERSION, RECORD_VERSION_WITH_DRIVES } from "./record.ts";
import type { SpareProcesses } from "./spare-processes.ts";

// dprint-ignore
export const KERNEL_ARGUMENTS = [
  "console=ttyS0", "quiet", "panic=-1", "no_timer_check", "cryptomgr.notests", "audit=0",
  // Each of these would have an idle guest wake up and dirty pages that it could share.
  "nowatchdog", "transparent_hugepage=never", "mce=off", "psi=0",
  // Most pages are filled straight after they are allocated, so zeroing them first is wasted work.
  "init_on_alloc=0",
];

/** Each adoption waits for an `nft` and for its hypervisor. */
const CONCURRENT_ADOPTIONS = 4 * navigator.hardwareConcurrency;

export interface MachinesParts extends MachineParts {
  runners: Runners;
  processes: SpareProcesses;
  admission: Admission;
  assets: GuestAssets;
  /** The tools drive for guests that boot now. */
  tools: DiskImage;
  origin: Origin;
}

export interface StartRequest extends Mounts {
  identity: GuestIdentity;
  egress: EgressPolicy;
  /** Whose turn in the queue this takes. */
  tenant: string;
  /** Skips the queue, for a VM that is about to replace one of the same size. */
  replacing?: boolean;
  /** For a restore, in place of the manifest's. It must be one that the guest can become. */
  size?: Shape;
  /** For a boot. */
  kernelArguments?: readonly string[];
  /** For a boot: the root disk has been made larger than its filesystem. */
  hasGrownDisk?: boolean;
  /** For the operator's hooks. */
  hookParams?: Record<string, unknown>;
}

/** All the VMs on this host, and how each comes to be: by a restore, a boot or adoption. */
export class Machines implements Iterable<Machine> {
  /** Why the VMs that died while no server watched them did so, by machine id. */
  readonly lost: Map<string, Ending> = new Map();
  readonly #byId = new Map<string, Machine>();

  constructor(private readonly parts: MachinesParts) {}

  [Symbol.iterator](): Iterator<Machine> {
    return this.#byId.values();
  }

  get(id: string): Machine | undefined {
    return this.#byId.get(id);
  }

  whyCannotRestore({ memory, shape }: Manifest): string | undefined {
    if (!memory) return undefined;
    const { origin, hypervisor } = this.parts;
    return whyCannotRestore(memory.origin, origin, hypervisor)
      ?? hypervisor.whyCannotRun?.(shape, memory.origin.hypervisor.version);
  }

  /** Resolves once the handshake is done. A failure leaves nothing behind. */
  async start(request: StartRequest): Promise<Machine> {
    const { admission, layers, hypervisor } = this.parts;
    const { manifest } = request;
    const obstacle = this.whyCannotRestore(manifest);
    if (obstacle) {
      const remedy = "Its disk is intact: a paused sandbox boots from it if you connect with memory: false";
      throw new VmmError("incompatible", `The snapshot cannot be restored here: ${obstacle}. ${remedy}.`);
    }
    const unsafe = !manifest.memory && hypervisor.whyCannotRun?.(manifest.shape, hypervisor.identity.version);
    if (unsafe) throw new VmmError("invalid", unsafe);
    using _hold = layers.hold(layersOf(manifest));
    layers.assertRoom();
    const size = request.size ?? sizeOf(manifest);
    const ticket = request.replacing ? admission.reserve(size) : await admission.admit(request.tenant, size);
    endPhase("queue");

    await using undo = new AsyncDisposableStack();
    undo.use(ticket);
    try {
      const machine = undo.use(await this.#run(request, ticket));
      if (!manifest.memory) await machine.waitUntilBooted();
      await machine.handshake(request.identity);
      endPhase("handshake");
      if (request.hasGrownDisk) await machine.guest.ask("growDisk");
      if (!isSameShape(size, manifest.memory ? sizeOf(manifest) : manifest.shape)) {
        await machine.resize(size);
        endPhase("resize");
      }
      await machine.mount(request);
      await machine.trustAuthority();
      ticket.started();
      undo.move();
      return machine;
    } catch (error) {
      throw await explainDamage(error, this.parts.storage, manifest);
    }
  }

  /** Changes the size of a running VM. It does not queue: without room it fails at once. */
  async resize(machine: Machine, size: Shape): Promise<void> {
    const { admission } = this.parts;
    const growth = { vcpus: size.vcpus - machine.size.vcpus, memoryMiB: size.memoryMiB - machine.size.memoryMiB };
    if ((growth.vcpus > 0 || growth.memoryMiB > 0) && !admission.hasRoomFor(growth)) {
      throw new VmmError("busy", "This host has no memory or CPU left for the sandbox to grow");
    }
    using undo = new DisposableStack();
    const ticket = undo.use(admission.reserve(growth));
    await machine.resize(size);
    machine.gone.throwIfAborted();
    machine.gone.addEventListener("abort", () => ticket[Symbol.dispose]());
    undo.move();
  }

  /** A frozen guest for the ready pool. It skips the queue, so call it only while nobody waits and there is room. */
  async prepare(manifest: Manifest): Promise<Machine> {
    const obstacle = this.whyCannotRestore(manifest);
    if (obstacle) throw new VmmError("incompatible", `The snapshot cannot be restored here: ${obstacle}`);
    using _hold = this.parts.layers.hold(layersOf(manifest));
    using undo = new DisposableStack();
    const ticket = undo.use(this.parts.admission.reserve(sizeOf(manifest)));
    const identity = { ...manifest.defaults, sandboxId: "", templateId: "" };
    const machine = await this.#run({ manifest, identity, egress: OPEN_EGRESS, tenant: "" }, ticket, "ahead");
    undo.move();
    return machine;
  }

  /** Takes over the VMs that an earlier server left running, as they are, and sweeps all else that it left. */
  async adoptAll(): Promise<void> {
    const { jails, storage } = this.parts;
    const limit = { concurrency: CONCURRENT_ADOPTIONS };
    const found = await pMap(
      await jails.ids(),
      async (id) => ({ id, record: await readRecord(jails.home(id)) }),
      limit,
    );
    for (const { id, record } of found) if (record) await this.#checkHypervisorOf(id, record);
    await pMap(found, async ({ id, record }) => {
      if (record && await this.#adopt(id, record)) return;
      if (record) this.lost.set(id, await jails.diagnose(id));
      const { instanceId, identity } = record ?? {};
      if (instanceId) await this.parts.hooks?.afterStop({ sandboxId: identity!.sandboxId, instanceId });
      await jails.sweep(id);
    }, limit);
    for (const { owner } of await storage.holdings()) {
      if (!this.#byId.has(machineIdOf(owner))) await storage.release(owner);
    }
  }

  /** Sets the guest running. Its policy is in force before its first instruction. */
  async #run(request: StartRequest, ticket: Ticket, when?: "ahead"): Promise<Machine> {
    const { manifest, identity, egress } = request;
    const { runners, processes, storage, layers, compactor, assets } = this.parts;
    const { shape, memory, drives: wanted = [], disk: { layers: diskLayers, ...disk } } = manifest;
    const hypervisor = this.#hypervisorFor(manifest);
    // A spare process has no devices for drives.
    const jail = await (memory && wanted.length === 0
      ? processes.forRestore(shape, memory.origin.hypervisor.version)
      : runners.spawn(shape, hypervisor.version, memory ? "restore" : "boot", wanted.length));
    endPhase("berth"); // The name under which metrics report the wait for a process.

    const { id, runner } = jail;
    const tools = memory?.tools ?? this.parts.tools;
    await using undo = new AsyncDisposableStack();
    const machine = undo.use(this.#register(jail, ticket, {
      version: wanted.length > 0 ? RECORD_VERSION_WITH_DRIVES : RECORD_VERSION,
      drives: manifest.drives,
      pid: jail.pid,
      slotIndex: jail.slot.index,
      shape,
      size: manifest.size,
      identity,
      egress,
      disk,
      memoryBase: memory?.layers ?? [],
      tools,
      guestKernel: memory?.guestKernel ?? assets.kernelVersion,
      origin: { ...this.parts.origin, hypervisor },
    }));
    const diskStack = compactor.shorten(diskLayers);
    using hold = layers.hold(diskStack);
    const [root, attached, toolsPath, memoryPath, deviceState] = await settleAll([
      storage.openDisk(jail.id, diskStack, disk.sizeBytes),
      openDrives(this.parts, id, wanted, hold),
      storage.openImage(jail.id, tools.layers, tools.sizeBytes),
      memory && storage.openImage(jail.id, memory.layers, shape.memoryMiB * 2 ** 20),
      memory && layers.readDeviceState(memory),
      !isDeepStrictEqual(egress, OPEN_EGRESS) && runner.setPolicy(id, egress),
      when !== "ahead" && machine.shareVolumes(request),
      manifest.size && runner.limit(id, shape, manifest.size),
    ]);
    endPhase("storage");

    const fromHooks = await machine.announce(identity.sandboxId, !memory, request.hookParams);
    const kernelArguments = [...KERNEL_ARGUMENTS, ...request.kernelArguments ?? [], ...fromHooks];
    const drives = { root, tools: toolsPath, attached };
    const { kernelPath, initramfsPath } = assets;
    const source = memoryPath && deviceState && { memoryPath, deviceState };
    if (!source) await runner.boot(id, drives, { kernelPath, initramfsPath, kernelArguments });
    else await (when === "ahead" ? machine.restoreAhead(drives, source) : runner.restore(id, drives, source));
    endPhase("load");
    undo.move();
    return machine;
  }

  /** Firecracker restores with the binary that took the snapshot. QEMU has only the one installed. */
  #hypervisorFor({ memory }: Manifest): Origin["hypervisor"] {
    const { identity } = this.parts.hypervisor;
    return memory && identity.name === "firecracker" ? memory.origin.hypervisor : identity;
  }

  /** Sweeping a VM that another hypervisor runs would end its sandbox. */
  async #checkHypervisorOf(id: string, { pid, origin: { hypervisor: { name } } }: MachineRecord): Promise<void> {
    if (name === this.parts.hypervisor.identity.name || !await this.parts.jails.isRunning(id, pid)) return;
    throw new Error(`Sandboxes are still running under ${name}. Start with BROOD_HYPERVISOR=${name} and stop them.`);
  }

  async #adopt(id: string, record: MachineRecord): Promise<boolean> {
    const { runners, admission, log } = this.parts;
    const { jail, failure } = await runners.adopt(id, record);
    if (failure) log.error({ err: errorOf(failure), sandboxId: record.identity.sandboxId }, "Cannot adopt a VM");
    if (jail) this.#register(jail, admission.reserve(sizeOf(record)), record);
    return jail !== undefined;
  }

  #register(jail: VmProcess, ticket: Ticket, record: MachineRecord): Machine {
    const { storage, log } = this.parts;
    const { id } = jail;
    const release = async (): Promise<void> => {
      // What is left over is swept at the next start.
      await jail.destroy().catch((err) => log.error({ err }, "Cannot remove a jail"));
      await settleAll([storage.release(id), releaseDrives(storage, id, record.drives?.length)])
        .catch((err) => log.error({ err }, "Cannot release a VM's disks"));
      ticket[Symbol.dispose]();
      this.#byId.delete(id);
    };
    const machine = new Machine(this.parts, jail, record, { [Symbol.asyncDispose]: release });
    this.#byId.set(id, machine);
    return machine;
  }
}
