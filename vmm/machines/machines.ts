import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { GuestIdentity } from "../../envd/wire.ts";
import type { GuestAssets } from "../assets/guest-assets.ts";
import type { Ending } from "../jails/ending.ts";
import type { Jails } from "../jails/jails.ts";
import { type EgressPolicy, OPEN_EGRESS } from "../network/network.ts";
import { explainDamage } from "../snapshots/check.ts";
import { type DiskImage, layersOf, type Manifest, type Origin } from "../snapshots/manifest.ts";
import { whyCannotRestore } from "../snapshots/origin.ts";
import { VmmError } from "../sys/errors.ts";
import { settleAll } from "../sys/settle.ts";
import { endPhase } from "../sys/trace.ts";
import type { Admission, Ticket } from "./admission.ts";
import { Machine, type MachineParts } from "./machine.ts";
import { type MachineRecord, readRecord, RECORD_VERSION } from "./record.ts";
import type { VmProcess, VmProcesses } from "./vm-processes.ts";

// dprint-ignore
export const KERNEL_ARGUMENTS = [
  "console=ttyS0", "quiet", "panic=-1", "no_timer_check", "cryptomgr.notests", "audit=0",
  // Each of these would have an idle guest wake up and dirty pages that it could share.
  "nowatchdog", "transparent_hugepage=never", "mce=off", "psi=0",
  // Most pages are filled straight after they are allocated, so zeroing them first is wasted work.
  "init_on_alloc=0",
];

export interface MachinesParts extends MachineParts {
  jails: Jails;
  processes: VmProcesses;
  admission: Admission;
  assets: GuestAssets;
  /** The tools drive for guests that boot now. */
  tools: DiskImage;
  origin: Origin;
  log: Logger;
}

export interface StartRequest {
  /** Restored if it has memory, else booted. */
  manifest: Manifest;
  identity: GuestIdentity;
  egress: EgressPolicy;
  /** Whose turn in the queue this takes. */
  tenant: string;
  /** Skips the queue, for a VM that is about to replace one of the same size. */
  replacing?: boolean;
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

  whyCannotRestore({ memory }: Manifest): string | undefined {
    return memory && whyCannotRestore(memory.origin, this.parts.origin, this.parts.hypervisor);
  }

  /** Resolves once the handshake is done. A failure leaves nothing behind. */
  async start(request: StartRequest): Promise<Machine> {
    const { admission, layers } = this.parts;
    const { manifest } = request;
    const obstacle = this.whyCannotRestore(manifest);
    if (obstacle) {
      const remedy = "Its disk is intact: a paused sandbox boots from it if you connect with memory: false";
      throw new VmmError("incompatible", `The snapshot cannot be restored here: ${obstacle}. ${remedy}.`);
    }
    using _hold = layers.hold(layersOf(manifest));
    layers.assertRoom();
    const { shape } = manifest;
    const ticket = request.replacing ? admission.reserve(shape) : await admission.admit(request.tenant, shape);
    endPhase("queue");

    await using undo = new AsyncDisposableStack();
    undo.use(ticket);
    try {
      const machine = undo.use(await this.#run(request, ticket));
      if (!manifest.memory) await machine.waitUntilBooted();
      await machine.handshake(request.identity);
      endPhase("handshake");
      ticket.started();
      undo.move();
      return machine;
    } catch (error) {
      throw await explainDamage(error, this.parts.storage, manifest);
    }
  }

  /** Takes over the VMs that an earlier server left running, as they are, and sweeps all else that it left. */
  async adoptAll(): Promise<void> {
    const { jails, storage } = this.parts;
    for (const id of await jails.ids()) {
      const record = await readRecord(jails.home(id));
      if (record && await this.#adopt(id, record)) continue;
      if (record) this.lost.set(id, await jails.diagnose(id));
      await jails.sweep(id);
    }
    for (const { owner } of await storage.holdings()) if (!this.#byId.has(owner)) await storage.release(owner);
  }

  /** Sets the guest running. Its policy is in force before its first instruction. */
  async #run({ manifest, identity, egress }: StartRequest, ticket: Ticket): Promise<Machine> {
    const { processes, storage, layers, compactor, assets } = this.parts;
    const { shape, memory, disk: { layers: diskLayers, ...disk } } = manifest;
    const process =
      await (memory ? processes.forRestore(shape, memory.origin.hypervisor.version) : processes.forBoot(shape));
    endPhase("berth"); // The name under which metrics report the wait for a process.

    const { jail, vm } = process;
    const tools = memory?.tools ?? this.parts.tools;
    await using undo = new AsyncDisposableStack();
    const machine = undo.use(this.#register(process, ticket, {
      version: RECORD_VERSION,
      pid: jail.pid,
      slotIndex: jail.slot.index,
      shape,
      identity,
      egress,
      disk,
      memoryBase: memory?.layers ?? [],
      tools,
      guestKernel: memory?.guestKernel ?? assets.kernelVersion,
      origin: { ...this.parts.origin, hypervisor: this.#hypervisorFor(manifest) },
    }));
    const diskStack = compactor.shorten(diskLayers);
    using _hold = layers.hold(diskStack);
    const [root, toolsPath, memoryPath, deviceState] = await settleAll([
      storage.openDisk(jail.id, diskStack, disk.sizeBytes),
      storage.openImage(jail.id, tools.layers, tools.sizeBytes),
      memory && storage.openImage(jail.id, memory.layers, shape.memoryMiB * 2 ** 20),
      memory && layers.readDeviceState(memory),
      !isDeepStrictEqual(egress, OPEN_EGRESS) && jail.slot.setPolicy(egress),
    ]);
    endPhase("storage");

    const drives = { root, tools: toolsPath };
    const { kernelPath, initramfsPath } = assets;
    if (memoryPath && deviceState) await vm.restore(drives, { memoryPath, deviceState });
    else await vm.boot(drives, { kernelPath, initramfsPath, kernelArguments: KERNEL_ARGUMENTS });
    endPhase("load");
    undo.move();
    return machine;
  }

  /** Firecracker restores with the binary that took the snapshot. QEMU has only the one installed. */
  #hypervisorFor({ memory }: Manifest): Origin["hypervisor"] {
    const { identity } = this.parts.hypervisor;
    return memory && identity.name === "firecracker" ? memory.origin.hypervisor : identity;
  }

  async #adopt(id: string, record: MachineRecord): Promise<boolean> {
    const { jails, hypervisor, admission } = this.parts;
    const jail = await jails.adopt(id, record.pid, record.slotIndex, record.egress);
    if (!jail) return false;
    const { name, version } = record.origin.hypervisor;
    if (name !== hypervisor.identity.name) {
      throw new Error(`Sandboxes are still running under ${name}. Start with BROOD_HYPERVISOR=${name} and stop them.`);
    }
    try {
      const vm = await hypervisor.adopt(jail, record.shape, version);
      this.#register({ jail, vm }, admission.reserve(record.shape), record);
      return true;
    } catch (err) {
      this.parts.log.error({ err, sandboxId: record.identity.sandboxId }, "Cannot adopt a VM");
      await jail.slot.release();
      return false;
    }
  }

  #register(process: VmProcess, ticket: Ticket, record: MachineRecord): Machine {
    const { processes, storage, log } = this.parts;
    const { id } = process.jail;
    const release = async (): Promise<void> => {
      await processes.destroy(process);
      await storage.release(id).catch((err) => log.error({ err }, "Cannot release a VM's disk"));
      ticket[Symbol.dispose]();
      this.#byId.delete(id);
    };
    const machine = new Machine(this.parts, process.jail, process.vm, record, { [Symbol.asyncDispose]: release });
    this.#byId.set(id, machine);
    return machine;
  }
}
