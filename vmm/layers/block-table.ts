import { VmmError } from "../sys/errors.ts";
import { MAX_INDEX_ENTRIES } from "./lsmt.ts";
import { PositionalFile } from "./positional-file.ts";

export const BLOCK_BYTES = 4096;
export const CHUNK_BLOCKS = 1024;
/** The entry of a block that the layers below decide. */
export const ABSENT = 0;
/** The entry of a block that reads as zeros, masking the layers below. Any other entry is a slot of the data file. */
export const MASKED = 0xffffffff;

const ENTRY_BYTES = Uint32Array.BYTES_PER_ELEMENT;
/** Leaves room in the sealed index for the splitting of long runs. */
const MAX_RUNS = MAX_INDEX_ENTRIES - 2 ** 18;

/**
 * Says where a writable layer keeps each block of its disk. Every change goes to a sparse file first, so that it
 * outlives this process. It need not outlive the host, and is never synced.
 */
export class BlockTable {
  readonly #file: PositionalFile;
  readonly #chunks = new Map<number, Uint32Array>();
  /** How many rows the layer's index would have. */
  #runs = 0;

  /** Loads the file if it exists. */
  constructor(path: string, private readonly maxRuns = MAX_RUNS) {
    this.#file = new PositionalFile(path, "create");
    const chunkBytes = CHUNK_BLOCKS * ENTRY_BYTES;
    const fileBytes = this.#file.measureBytes();
    for (const { offset, length } of this.#file.dataExtents()) {
      for (let at = offset - offset % chunkBytes; at < offset + length; at += chunkBytes) {
        const chunk = this.#chunk(at / chunkBytes);
        this.#file.readSync(new Uint8Array(chunk.buffer, 0, Math.min(chunkBytes, fileBytes - at)), at);
      }
    }
    this.forEachRun((first, _, entry) => this.#runs += Number(startsRun(this.get(first - 1), entry)));
  }

  get isEmpty(): boolean {
    return this.#runs === 0;
  }

  get(block: number): number {
    return this.#chunks.get(Math.floor(block / CHUNK_BLOCKS))?.[block % CHUNK_BLOCKS] ?? ABSENT;
  }

  /** False means that the whole chunk around `block` is absent. */
  hasChunkOf(block: number): boolean {
    return this.#chunks.has(Math.floor(block / CHUNK_BLOCKS));
  }

  /** Changes consecutive entries, or throws and changes none. */
  set(first: number, entries: Uint32Array): void {
    let runs = this.#runs;
    for (let at = 0, was = this.get(first - 1), is = was; at <= entries.length; at++) {
      const before = this.get(first + at);
      const after = at < entries.length ? entries[at] : before;
      runs += Number(startsRun(is, after)) - Number(startsRun(was, before));
      was = before;
      is = after;
    }
    if (runs > this.maxRuns) {
      throw new VmmError("disk_full", `The disk has ${this.maxRuns} scattered changes since its last snapshot`);
    }
    this.#file.write(new Uint8Array(entries.buffer, entries.byteOffset, entries.byteLength), first * ENTRY_BYTES);
    this.#runs = runs;
    for (let at = 0; at < entries.length; at++) {
      this.#chunk(Math.floor((first + at) / CHUNK_BLOCKS))[(first + at) % CHUNK_BLOCKS] = entries[at];
    }
  }

  /** Visits the runs of blocks that are not absent, in ascending order. A run ends with its chunk at the latest. */
  forEachRun(visit: (first: number, blocks: number, entry: number) => void): void {
    for (const [number, chunk] of [...this.#chunks].sort(([a], [b]) => a - b)) {
      for (let start = 0, end; start < CHUNK_BLOCKS; start = end) {
        end = endOfRun(chunk, start);
        if (chunk[start] !== ABSENT) visit(number * CHUNK_BLOCKS + start, end - start, chunk[start]);
      }
    }
  }

  close(): void {
    this.#file.close();
  }

  #chunk(number: number): Uint32Array {
    let chunk = this.#chunks.get(number);
    if (!chunk) this.#chunks.set(number, chunk = new Uint32Array(CHUNK_BLOCKS));
    return chunk;
  }
}

export function isSlot(entry: number): boolean {
  return entry !== ABSENT && entry !== MASKED;
}

/** Whether two neighbouring blocks can be served by one read or write. */
export function continues(previous: number, entry: number): boolean {
  return entry === (isSlot(previous) ? previous + 1 : previous);
}

function startsRun(previous: number, entry: number): boolean {
  return entry !== ABSENT && !continues(previous, entry);
}

function endOfRun(chunk: Uint32Array, start: number): number {
  const step = isSlot(chunk[start]) ? 1 : 0;
  let end = start + 1;
  while (end < CHUNK_BLOCKS && chunk[end] === chunk[end - 1] + step) end++;
  return end;
}
