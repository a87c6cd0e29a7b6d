/** What all threads know of one VM at the same instant. */
export class LifeCounts {
  static readonly #SLOTS = { isGone: 0, envd: 1, others: 2, outputStreams: 3 };

  constructor(readonly shared: Int32Array = new Int32Array(new SharedArrayBuffer(16))) {}

  get(name: CountName): number {
    return Atomics.load(this.shared, LifeCounts.#SLOTS[name]);
  }

  /** Gives the new count. */
  add(name: CountName, change: number): number {
    return Atomics.add(this.shared, LifeCounts.#SLOTS[name], change) + change;
  }
}

/** Beside `isGone`, exchanges under way: with envd, with other ports, and those with envd that carry output. */
export type CountName = "isGone" | "envd" | "others" | "outputStreams";
