import type { Logger } from "pino";
import type { Hypervisor, Shape, Vm } from "../hypervisor/hypervisor.ts";
import type { HostJail } from "../jails/host-jail.ts";
import type { Jails } from "../jails/jails.ts";
import { untraced } from "../sys/trace.ts";

/** Spares are kept for this many of the most recently wanted shapes. */
const MAX_SHAPES = 4;
/** Each of those has at least this many. The rest go to the newest. */
const SPARES_PER_OLDER_SHAPE = 2;

/** A jailed hypervisor process, which has no guest until it is told to boot or restore one. */
export interface VmProcess {
  jail: HostJail;
  vm: Vm;
}

/** Spawns hypervisor processes, and keeps some ahead of need so that a restore spawns nothing. */
export class VmProcesses {
  readonly counts = { hits: 0, misses: 0 };
  /** Most recently wanted first. */
  #shapes: Shape[] = [];
  readonly #spares = new Map<VmProcess, Shape>();

  constructor(
    private readonly jails: Jails,
    private readonly hypervisor: Hypervisor,
    private readonly spareCount: number,
    private readonly log: Logger,
  ) {}

  get size(): number {
    return this.#spares.size;
  }

  forBoot(shape: Shape): Promise<VmProcess> {
    return this.#make(shape, this.hypervisor.identity.version, "boot");
  }

  /** `version` is that of the hypervisor which took the snapshot. */
  forRestore(shape: Shape, version: string): Promise<VmProcess> {
    this.expect(shape);
    const spare = version === this.hypervisor.identity.version
      ? this.#sparesOf(shape).find((process) => !process.jail.exited.aborted)
      : undefined;
    this.counts[spare ? "hits" : "misses"]++;
    if (!spare) return this.#make(shape, version, "restore");
    this.#spares.delete(spare);
    return Promise.resolve(spare);
  }

  expect(shape: Shape): void {
    this.#shapes = [shape, ...this.#shapes.filter((other) => !sameShape(shape, other))].slice(0, MAX_SHAPES);
  }

  /** Adds or removes one spare. False means that the pool is as it should be. */
  async adjust(): Promise<boolean> {
    for (const [process, shape] of this.#spares) {
      if (!process.jail.exited.aborted && this.#shapes.some((wanted) => sameShape(wanted, shape))) continue;
      await this.destroy(process);
      return true;
    }
    const lacking = this.#shapes.find((shape, age) =>
      this.#sparesOf(shape).length < Math.min(this.spareCount, age === 0 ? Infinity : SPARES_PER_OLDER_SHAPE)
    );
    if (lacking) this.#spares.set(await this.#make(lacking, this.hypervisor.identity.version, "restore"), lacking);
    return lacking !== undefined;
  }

  async destroy(process: VmProcess): Promise<void> {
    this.#spares.delete(process);
    // What is left over is swept at the next start.
    await untraced(() => this.jails.destroy(process.jail)).catch((err) =>
      this.log.error({ err }, "Cannot remove a jail")
    );
    process.vm.close();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#spares.keys()].map((process) => this.destroy(process)));
  }

  #sparesOf(shape: Shape): VmProcess[] {
    return [...this.#spares].filter(([, other]) => sameShape(shape, other)).map(([process]) => process);
  }

  async #make(shape: Shape, version: string, purpose: "boot" | "restore"): Promise<VmProcess> {
    // Twice the guest's memory, because a capture's diff is charged to the VM until it has become a layer.
    // Page tables add 2%.
    const memoryBytes = Math.ceil(2.02 * shape.memoryMiB + this.hypervisor.overheadMiB) * 2 ** 20;
    const jail = await this.jails.create({ memoryBytes, vcpus: shape.vcpus });
    try {
      return { jail, vm: await this.hypervisor.spawn(jail, shape, version, purpose) };
    } catch (error) {
      await this.jails.destroy(jail);
      throw error;
    }
  }
}

function sameShape(a: Shape, b: Shape): boolean {
  return a.vcpus === b.vcpus && a.memoryMiB === b.memoryMiB;
}
