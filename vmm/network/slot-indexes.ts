import { VmmError } from "../sys/errors.ts";
import type { AddressPlan } from "./address-plan.ts";
import { linkIndex } from "./slot-links.ts";

/** Hands out slots' indexes, and so addresses and uids, to any number of threads. */
export class SlotIndexes {
  readonly #next: Uint32Array;
  readonly #taken: Uint8Array;

  constructor(private readonly plan: AddressPlan, memory: SharedArrayBuffer) {
    this.#next = new Uint32Array(memory, 0, 1);
    this.#taken = new Uint8Array(memory, 4);
  }

  static newMemory(plan: AddressPlan): SharedArrayBuffer {
    return new SharedArrayBuffer(4 + plan.slotCount);
  }

  /** Goes round, so that an address is not soon reused, and skips a slot that the kernel is still clearing away. */
  takeNext(): number {
    const { slotCount, linkName } = this.plan;
    for (let tried = 0; tried < slotCount; tried++) {
      const index = Atomics.add(this.#next, 0, 1) % slotCount;
      if (Atomics.exchange(this.#taken, index, 1) === 1) continue;
      if (linkIndex(linkName(index)) === 0) return index;
      this.free(index);
    }
    throw new VmmError("busy", `All ${slotCount} addresses of the sandbox network are in use`);
  }

  /** An adopted VM's index may lie beyond a range that has since been made smaller. */
  take(index: number): void {
    if (index < this.#taken.length) Atomics.store(this.#taken, index, 1);
  }

  free(index: number): void {
    if (index < this.#taken.length) Atomics.store(this.#taken, index, 0);
  }
}
