/** Room for a reply's header, on top of a power of two of data. */
const HEADROOM_BYTES = 64;
const SMALLEST_CLASS = 12;
const MAX_SPARE_PER_CLASS = 4;

/** Buffers for requests. One is enough while reads finish at once; a read that waits keeps its own. */
export class BufferPool {
  readonly #spare: Uint8Array<ArrayBuffer>[][] = [];

  /** At least `bytes` long, and holding whatever it held last. */
  take(bytes: number): Uint8Array<ArrayBuffer> {
    const sizeClass = classOf(bytes);
    return this.#spare[sizeClass]?.pop() ?? new Uint8Array(2 ** sizeClass + HEADROOM_BYTES);
  }

  giveBack(buffer: Uint8Array<ArrayBuffer>): void {
    const spare = this.#spare[classOf(buffer.length)] ??= [];
    if (spare.length < MAX_SPARE_PER_CLASS) spare.push(buffer);
  }
}

function classOf(bytes: number): number {
  return Math.max(SMALLEST_CLASS, 32 - Math.clz32(Math.max(1, bytes - HEADROOM_BYTES) - 1));
}
