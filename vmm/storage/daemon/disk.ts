import { setImmediate as nextTurn } from "node:timers/promises";
import { ABSENT, BLOCK_BYTES, isSlot } from "../../layers/block-table.ts";
import type { Extent } from "../../layers/layer-sink.ts";
import { ZEROED } from "../../layers/mappings.ts";
import { type Pending, together } from "../../layers/pending.ts";
import type { SharedStack } from "../../layers/shared-stacks.ts";
import type { WritableLayer } from "../../layers/writable-layer.ts";
import { VmmError } from "../../sys/errors.ts";
import type { DiskUse } from "../protocol.ts";
import type { BlockDevice } from "./io/block-device.ts";
import { Trim } from "./trim.ts";

/** A writable layer over a sealed stack, addressed by the byte. Either can be replaced under a running guest. */
export class Disk implements BlockDevice {
  #isClosed = false;
  #trim?: Trim;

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
    this.#trim?.noteWrite(offset, data.length);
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

  async measure(baseDepth: number): Promise<DiskUse> {
    const { mappings } = (await this.sealed.load()).index;
    const use = { storedBytes: 0, ownBytes: 0 };
    const add = (bytes: number, isOwn: boolean): void => {
      use.storedBytes += bytes;
      if (isOwn) use.ownBytes += bytes;
    };
    const addSealed = (from: number, to: number, sign: 1 | -1): void => {
      for (let row = mappings.seek(from); row < mappings.count && mappings.offsets[row] < to; row++) {
        const bytes = Math.min(to, mappings.ends[row]) - Math.max(from, mappings.offsets[row]);
        if (mappings.positions[row] !== ZEROED) add(sign * bytes, mappings.layers[row] >= baseDepth);
      }
    };
    addSealed(0, Infinity, 1);
    this.writable?.forEachRun((first, blocks, entry) => {
      addSealed(first * BLOCK_BYTES, (first + blocks) * BLOCK_BYTES, -1);
      if (isSlot(entry)) add(blocks * BLOCK_BYTES, true);
    });
    return use;
  }

  /** It takes the place of any that is under way. */
  beginTrim(id: string): void {
    this.#trim = new Trim(id);
  }

  /** Must not overlap with `beginTrim` or `restack`. */
  async finishTrim(id: string, free: readonly Extent[]): Promise<void> {
    const trim = this.#trim;
    if (trim?.id !== id) return;
    try {
      assertTrimmable(free, this.sizeBytes);
      const below = (await this.sealed.load()).index.mappings;
      for (const extent of free) {
        for (const { offset, length } of trim.unwrittenPiecesOf(extent)) {
          await this.#top().discard(offset, length, below);
          await nextTurn();
        }
      }
    } finally {
      this.#trim = undefined;
    }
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

/** A guest made the list. In this form it costs no more work than one pass over the disk. */
function assertTrimmable(extents: readonly Extent[], sizeBytes: number): void {
  let end = 0;
  for (const { offset, length } of extents) {
    const isBlocks = [offset, length].every((bytes) => Number.isInteger(bytes) && bytes % BLOCK_BYTES === 0);
    if (!(isBlocks && length > 0 && offset >= end && offset + length <= sizeBytes)) {
      throw new VmmError("invalid", "Free ranges must be whole blocks of the disk, in ascending order");
    }
    end = offset + length;
  }
}
