import { BlockChecksums } from "./block-checksums.ts";
import { ABSENT, BLOCK_BYTES, BlockTable, CHUNK_BLOCKS, continues, isSlot, MASKED } from "./block-table.ts";
import type { ByteSource } from "./byte-source.ts";
import type { SpaceReserve } from "./disk-space.ts";
import type { Extent } from "./layer-sink.ts";
import { encodeSeal, HEADER_BYTES } from "./lsmt.ts";
import { Mappings, ZEROED } from "./mappings.ts";
import { allFinished, type Pending } from "./pending.ts";
import { PositionalFile } from "./positional-file.ts";
import { WriteBehind } from "./write-behind.ts";

const FIRST_SLOT = HEADER_BYTES / BLOCK_BYTES;
const CHECKSUM_BATCH_BYTES = 512 * 1024;

/**
 * The top layer of a running disk. Its data file is an LSMT layer that lacks only header and index: a row of 4 KiB
 * slots, overwritten in place and reused after a discard. Data is written before the table names it, so the two files
 * agree whenever the process is killed, and constructing a layer on them recovers it.
 */
export class WritableLayer {
  readonly #data: PositionalFile;
  readonly #table: BlockTable;
  /** In memory only. Those that a restart or a write to part of a block has lost are made from the file. */
  readonly #checksums = new BlockChecksums();
  readonly #writeBehind: WriteBehind;
  /** Taken from the end. */
  readonly #freeSlots: number[] = [];
  #nextSlot = FIRST_SLOT;
  readonly #readsInFlight = new Set<Promise<void>>();
  #discardsInFlight = 0;

  /** `reserve` is absent if the caller guards it. */
  constructor(dataPath: string, tablePath: string, private readonly reserve?: SpaceReserve) {
    using undo = new DisposableStack();
    this.#data = undo.use(new PositionalFile(dataPath, "create"));
    this.#table = new BlockTable(tablePath);
    undo.move();
    this.#writeBehind = new WriteBehind(this.#data);
    this.#findFreeSlots();
  }

  get isEmpty(): boolean {
    return this.#table.isEmpty;
  }

  entryAt(offset: number): number {
    return this.#table.get(Math.floor(offset / BLOCK_BYTES));
  }

  forEachRun(visit: Parameters<BlockTable["forEachRun"]>[0]): void {
    this.#table.forEachRun(visit);
  }

  read(target: Uint8Array, offset: number, below: Pick<ByteSource, "read">): Pending {
    let pending: Promise<void>[] | undefined;
    try {
      for (let at = 0, end; at < target.length; at = end) {
        const entry = this.entryAt(offset + at);
        end = this.#endOfRun(offset + at, offset + target.length) - offset;
        const part = end - at === target.length ? target : target.subarray(at, end);
        let reading: Pending = undefined;
        if (entry === ABSENT) reading = below.read(part, offset + at);
        else if (entry === MASKED) part.fill(0);
        else reading = this.#readSlots(part, entry * BLOCK_BYTES + (offset + at) % BLOCK_BYTES);
        if (reading) (pending ??= []).push(reading);
      }
    } catch (error) {
      (pending ??= []).push(Promise.reject(error));
    }
    return pending && allFinished(pending);
  }

  /** Changes part of a block that has a slot. */
  patch(data: Uint8Array, offset: number): Pending {
    this.#checksums.forget(this.entryAt(offset) * BLOCK_BYTES, BLOCK_BYTES);
    this.#data.write(data, this.entryAt(offset) * BLOCK_BYTES + offset % BLOCK_BYTES);
    return this.#writeBehind.wrote(BLOCK_BYTES);
  }

  /** Writes whole blocks, at once. A promise only asks the writer to slow down. */
  write(data: Uint8Array, offset: number): Pending {
    const first = offset / BLOCK_BYTES;
    const slots = new Uint32Array(data.length / BLOCK_BYTES);
    const taken: number[] = [];
    for (let at = 0; at < slots.length; at++) {
      slots[at] = this.#table.get(first + at);
      if (!isSlot(slots[at])) taken.push(slots[at] = this.#freeSlots.pop() ?? this.#nextSlot++);
    }
    try {
      if (taken.length > 0) this.reserve?.assertRoomFor(taken.length * BLOCK_BYTES);
      for (const [from, to] of runsOf(slots)) {
        const [blocks, position] = [data.subarray(from * BLOCK_BYTES, to * BLOCK_BYTES), slots[from] * BLOCK_BYTES];
        // A write that fails may still have changed some of them.
        this.#checksums.forget(position, blocks.length);
        this.#data.write(blocks, position);
        this.#checksums.add(blocks, position);
      }
      if (taken.length > 0) this.#table.set(first, slots);
    } catch (error) {
      this.#giveBack(taken);
      throw error;
    }
    return this.#writeBehind.wrote(data.length);
  }

  /** Makes whole blocks read as zeros, at once, then frees their space. Only what `below` stores needs masking. */
  discard(offset: number, length: number, below: Mappings): Pending {
    const freed: number[] = [];
    const endBlock = (offset + length) / BLOCK_BYTES;
    let failure: Promise<void> | undefined;
    try {
      for (let first = offset / BLOCK_BYTES, end; first < endBlock; first = end) {
        end = Math.min(endBlock, first - first % CHUNK_BLOCKS + CHUNK_BLOCKS);
        freed.push(...this.#discardInChunk(first, end, below));
      }
    } catch (error) {
      failure = Promise.reject(error);
    }
    if (freed.length === 0) return failure;
    return allFinished([this.#freeSpace(freed.sort((a, b) => a - b)), ...failure ? [failure] : []]);
  }

  /** Does the reading that `writeSeal` would have to, but lets other guests be served meanwhile. */
  async prepareSeal(): Promise<void> {
    for (const { offset, length } of this.#runsWithoutChecksums()) {
      await this.#data.readInPool(new Uint8Array(length), offset);
      // Again, from the page cache, since a write may have overtaken that read.
      this.#makeChecksums({ offset, length });
    }
  }

  /** Completes the data file as a sealed layer. Until that file is published, this layer can still be written. */
  writeSeal(sizeBytes: number): void {
    if (this.#writeBehind.hasLostData) throw new Error("The host's disk failed to store a part of this disk");
    const mappings = new Mappings();
    // The index may take the place of free slots at the end, but not while they are being emptied.
    let endSlot = this.#discardsInFlight > 0 ? this.#nextSlot : FIRST_SLOT;
    this.#table.forEachRun((first, blocks, entry) => {
      const end = Math.min((first + blocks) * BLOCK_BYTES, sizeBytes);
      mappings.push(first * BLOCK_BYTES, end, entry === MASKED ? ZEROED : entry * BLOCK_BYTES);
      if (entry !== MASKED) endSlot = Math.max(endSlot, entry + blocks);
    });
    const dataEnd = endSlot * BLOCK_BYTES;
    for (const run of this.#runsWithoutChecksums()) this.#makeChecksums(run);
    const { header, tail } = encodeSeal({ sizeBytes, mappings }, dataEnd, this.#checksums.upTo(dataEnd));
    this.#data.write(tail, dataEnd);
    if (this.#data.measureBytes() > dataEnd + tail.length) this.#data.truncate(dataEnd + tail.length);
    this.#data.write(header, 0);
  }

  close(): Promise<void> {
    this.#table.close();
    return this.#data.closeInPool();
  }

  /** Ranges of the data file. */
  #runsWithoutChecksums(): Extent[] {
    const runs: Extent[] = [];
    this.#table.forEachRun((_, blocks, entry) => {
      for (let slot = entry; entry !== MASKED && slot < entry + blocks; slot++) {
        const [offset, last] = [slot * BLOCK_BYTES, runs.at(-1)];
        if (this.#checksums.has(offset)) continue;
        if (last && last.offset + last.length === offset && last.length < CHECKSUM_BATCH_BYTES) {
          last.length += BLOCK_BYTES;
        } else runs.push({ offset, length: BLOCK_BYTES });
      }
    });
    return runs;
  }

  #makeChecksums({ offset, length }: Extent): void {
    const blocks = new Uint8Array(length);
    this.#data.readSync(blocks, offset);
    this.#checksums.add(blocks, offset);
  }

  #endOfRun(offset: number, limit: number): number {
    let block = Math.floor(offset / BLOCK_BYTES) + 1;
    while (block * BLOCK_BYTES < limit && continues(this.#table.get(block - 1), this.#table.get(block))) block++;
    return Math.min(block * BLOCK_BYTES, limit);
  }

  #readSlots(target: Uint8Array, position: number): Pending {
    const reading = this.#data.read(target, position);
    if (!reading) return;
    this.#readsInFlight.add(reading);
    return reading.finally(() => this.#readsInFlight.delete(reading));
  }

  /** Returns the slots that are no longer used. */
  #discardInChunk(first: number, end: number, below: Mappings): number[] {
    const shown = below.dataExtents(first * BLOCK_BYTES, end * BLOCK_BYTES);
    if (shown.length === 0 && !this.#table.hasChunkOf(first)) return [];
    const entries = new Uint32Array(end - first);
    const slots = Array.from(entries, (_, at) => this.#table.get(first + at)).filter(isSlot);
    for (const { offset, length } of shown) {
      entries.fill(
        MASKED,
        Math.floor(offset / BLOCK_BYTES) - first,
        Math.ceil((offset + length) / BLOCK_BYTES) - first,
      );
    }
    this.#table.set(first, entries);
    return slots;
  }

  async #freeSpace(slots: number[]): Promise<void> {
    this.#discardsInFlight++;
    await Promise.allSettled(this.#readsInFlight);
    for (const [from, to] of runsOf(slots)) {
      await this.#data.freeSpace(slots[from] * BLOCK_BYTES, (to - from) * BLOCK_BYTES);
    }
    this.#giveBack(slots);
    this.#discardsInFlight--;
  }

  /** Backwards, so that they are taken again in their order and sequential writes stay sequential. */
  #giveBack(slots: number[]): void {
    for (let at = slots.length - 1; at >= 0; at--) this.#freeSlots.push(slots[at]);
  }

  #findFreeSlots(): void {
    const isUsed = new Uint8Array(Math.ceil(this.#data.measureBytes() / BLOCK_BYTES));
    this.#table.forEachRun((_, blocks, entry) => entry !== MASKED && isUsed.fill(1, entry, entry + blocks));
    this.#nextSlot = Math.max(FIRST_SLOT, isUsed.lastIndexOf(1) + 1);
    for (let slot = this.#nextSlot - 1; slot >= FIRST_SLOT; slot--) if (!isUsed[slot]) this.#freeSlots.push(slot);
  }
}

/** The index ranges over which `slots` are consecutive. */
function* runsOf(slots: ArrayLike<number>): Generator<[from: number, to: number]> {
  for (let from = 0, to = 1; to <= slots.length; to++) {
    if (to < slots.length && slots[to] === slots[to - 1] + 1) continue;
    yield [from, to];
    from = to;
  }
}
