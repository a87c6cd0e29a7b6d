import { ABSENT, BLOCK_BYTES, isSlot } from "../../layers/block-table.ts";
import { type Pending, together } from "../../layers/pending.ts";
import type { SharedStack } from "../../layers/shared-stacks.ts";
import type { WritableLayer } from "../../layers/writable-layer.ts";
import { VmmError } from "../../sys/errors.ts";
import type { BlockDevice } from "./io/block-device.ts";

/** A writable layer over a sealed stack, addressed by the byte. Either can be replaced under a running guest. */
export class Disk implements BlockDevice {
  #isClosed = false;

  /** `writable` is made by `createWritable` on the first write, since most sealed layers are followed by none. */
  constructor(
    readonly sizeBytes: number,
    public sealed: SharedStack,
    public writable: WritableLayer | undefined,
    private readonly createWritable: () => WritableLayer,
  ) {}

  read(target: Uint8Array, offset: number): Pending {
    return this.writable ? this.writable.read(target, offset, this.sealed) : this.sealed.read(target, offset);
  }

  write(data: Uint8Array, offset: number): Pending {
    if (offset % BLOCK_BYTES === 0 && data.length % BLOCK_BYTES === 0) return this.#top().write(data, offset);
    const [start, end] = wholeBlocksOf(offset, offset + data.length);
    return together(
      () => this.#writeWithinBlock(data.subarray(0, start - offset), offset),
      () => start < end ? this.#top().write(data.subarray(start - offset, end - offset), start) : undefined,
      () => this.#writeWithinBlock(data.subarray(end - offset), end),
    );
  }

  discard(offset: number, length: number): Pending {
    this.#assertOpen();
    const below = this.sealed.reader?.index.mappings;
    if (!below) return this.sealed.load().then(() => this.discard(offset, length));
    const [start, end] = wholeBlocksOf(offset, offset + length);
    return together(
      () => this.#writeWithinBlock(new Uint8Array(start - offset), offset),
      () => this.#top().discard(start, end - start, below),
      () => this.#writeWithinBlock(new Uint8Array(offset + length - end), end),
    );
  }

  /** Takes over `sealed`. The old stack is kept until the new one has loaded, so that their common layers stay open. */
  restack(sealed: SharedStack): void {
    const old = this.sealed;
    this.sealed = sealed;
    // A load that fails is repeated, and reported, by the next read.
    sealed.load().catch(() => {}).finally(() => old[Symbol.dispose]());
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.sealed[Symbol.dispose]();
    await this.writable?.close();
  }

  #top(): WritableLayer {
    this.#assertOpen();
    return this.writable ??= this.createWritable();
  }

  #assertOpen(): void {
    if (this.#isClosed) throw new VmmError("not_found", "The disk was released");
  }

  #writeWithinBlock(data: Uint8Array, offset: number): Pending {
    if (data.length === 0) return;
    const top = this.#top();
    if (isSlot(top.entryAt(offset))) return top.patch(data, offset);
    const start = offset - offset % BLOCK_BYTES;
    const block = new Uint8Array(BLOCK_BYTES);
    const writeBlock = (part: Uint8Array) => {
      block.set(part, offset - start);
      return top.write(block, start);
    };
    const reading = this.read(block, start);
    if (!reading) return writeBlock(data);
    const copy = data.slice();
    // While the rest of the block is fetched, another write or a seal may make it stale.
    return reading.then(() =>
      this.#top() === top && top.entryAt(offset) === ABSENT ? writeBlock(copy) : this.#writeWithinBlock(copy, offset)
    );
  }
}

/** Cuts a range in three: a part of one block, whole blocks from `start` to `end`, and a part of one block. */
function wholeBlocksOf(from: number, to: number): [start: number, end: number] {
  const start = Math.min(to, Math.ceil(from / BLOCK_BYTES) * BLOCK_BYTES);
  return [start, Math.max(start, to - to % BLOCK_BYTES)];
}
