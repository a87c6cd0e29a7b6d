/** Lets work through until it is closed, and knows when the last of it is done. */
export class Gate {
  readonly #underWay = new Set<Promise<unknown>>();
  #isClosed = false;

  constructor(private readonly refusal: () => Error) {}

  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.#isClosed) throw this.refusal();
    const result = work();
    this.#underWay.add(result);
    return await result.finally(() => this.#underWay.delete(result));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled(this.#underWay);
  }
}
