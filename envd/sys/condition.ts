/** A condition variable: waiters are woken together, and check again what they were waiting for. */
export class Condition {
  #waiting?: PromiseWithResolvers<void>;

  wait(): Promise<void> {
    return (this.#waiting ??= Promise.withResolvers()).promise;
  }

  notify(): void {
    this.#waiting?.resolve();
    this.#waiting = undefined;
  }
}
