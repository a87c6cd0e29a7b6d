import type { Logger } from "pino";
import type { Shape } from "../hypervisor/hypervisor.ts";
import type { Runners, VmProcess } from "../runners/runners.ts";

/** Spares are kept for this many of the most recently wanted shapes. */
const MAX_SHAPES = 4;
/** Each of those has at least this many. The rest go to the newest. */
const SPARES_PER_OLDER_SHAPE = 2;

interface Spares {
  shape: Shape;
  ready: VmProcess[];
  spawning: number;
}

/** Keeps hypervisor processes ahead of need, so that a restore spawns nothing. */
export class SpareProcesses {
  readonly counts = { hits: 0, misses: 0 };
  /** Most recently wanted first. */
  #byShape: Spares[] = [];
  readonly #unwanted: VmProcess[] = [];

  /** `version` is that of the installed hypervisor. */
  constructor(
    private readonly runners: Runners,
    private readonly version: string,
    private readonly spareCount: number,
    private readonly log: Logger,
  ) {}

  get size(): number {
    return this.#byShape.reduce((sum, { ready }) => sum + ready.length, 0);
  }

  /** `version` is that of the hypervisor which took the snapshot. */
  forRestore(shape: Shape, version: string): Promise<VmProcess> {
    this.expect(shape);
    this.#dropExited(this.#byShape[0]);
    const spare = version === this.version ? this.#byShape[0].ready.shift() : undefined;
    this.counts[spare ? "hits" : "misses"]++;
    return spare ? Promise.resolve(spare) : this.runners.spawn(shape, version, "restore");
  }

  expect(shape: Shape): void {
    const known = this.#byShape.find((spares) => sameShape(spares.shape, shape));
    this.#byShape = [known ?? { shape, ready: [], spawning: 0 }, ...this.#byShape.filter((spares) => spares !== known)];
    this.#unwanted.push(...this.#byShape.splice(MAX_SHAPES).flatMap(({ ready }) => ready));
  }

  /** Begins to add or remove one spare, if that is needed beside what is under way. */
  adjust(): Promise<void> | undefined {
    for (const spares of this.#byShape) this.#dropExited(spares);
    if (this.#unwanted.length > 0) return this.#destroy(this.#unwanted.pop()!);
    const lacking = this.#byShape.find(({ ready, spawning }, age) =>
      ready.length + spawning < Math.min(this.spareCount, age === 0 ? Infinity : SPARES_PER_OLDER_SHAPE)
    );
    return lacking && this.#add(lacking);
  }

  async close(): Promise<void> {
    const all = [...this.#unwanted.splice(0), ...this.#byShape.splice(0).flatMap(({ ready }) => ready)];
    await Promise.all(all.map((process) => this.#destroy(process)));
  }

  async #add(spares: Spares): Promise<void> {
    spares.spawning++;
    const process = await this.runners.spawn(spares.shape, this.version, "restore").finally(() => spares.spawning--);
    (this.#byShape.includes(spares) ? spares.ready : this.#unwanted).push(process);
  }

  #dropExited(spares: Spares): void {
    this.#unwanted.push(...spares.ready.filter(({ exited }) => exited.aborted));
    spares.ready = spares.ready.filter(({ exited }) => !exited.aborted);
  }

  /** What is left over is swept at the next start. */
  #destroy(process: VmProcess): Promise<void> {
    return process.destroy().catch((err) => this.log.error({ err }, "Cannot remove a jail"));
  }
}

function sameShape(a: Shape, b: Shape): boolean {
  return a.vcpus === b.vcpus && a.memoryMiB === b.memoryMiB;
}
