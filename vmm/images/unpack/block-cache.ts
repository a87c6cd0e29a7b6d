import { Buffer } from "node:buffer";

export const BLOCK_BYTES = 4096;
const MAX_CACHED_BLOCKS = 16_384;
const MAX_WRITE_BLOCKS = 256;

/**
 * A write-back cache in front of a disk. A filesystem rewrites its inode tables and bitmaps all the time; this
 * turns that into a few large, ordered writes, and leaves out blocks that were rewritten with what they held.
 */
export class BlockCache {
  readonly #blocks = new Map<number, Uint8Array>();
  readonly #dirty = new Set<number>();

  constructor(private readonly disk: Deno.FsFile) {}

  read(target: Uint8Array, offset: number): void {
    for (const { block, start, part } of splitByBlock(target, offset)) {
      part.set(this.#load(block).subarray(start, start + part.length));
    }
    this.#trim();
  }

  write(data: Uint8Array, offset: number): void {
    for (const { block, start, part } of splitByBlock(data, offset)) {
      const cached = part.length < BLOCK_BYTES ? this.#load(block) : this.#blocks.get(block);
      if (!cached) this.#blocks.set(block, new Uint8Array(part));
      else if (Buffer.compare(cached.subarray(start, start + part.length), part) === 0) continue;
      else cached.set(part, start);
      this.#dirty.add(block);
    }
    this.#trim();
  }

  flush(): void {
    const dirty = [...this.#dirty].sort((a, b) => a - b);
    for (let first = 0, end = 1; first < dirty.length; first = end++) {
      while (end - first < MAX_WRITE_BLOCKS && dirty[end] === dirty[end - 1] + 1) end++;
      const data = Buffer.concat(dirty.slice(first, end).map((block) => this.#blocks.get(block)!));
      this.disk.seekSync(dirty[first] * BLOCK_BYTES, Deno.SeekMode.Start);
      for (let written = 0; written < data.length;) written += this.disk.writeSync(data.subarray(written));
    }
    this.#dirty.clear();
  }

  #load(block: number): Uint8Array {
    let data = this.#blocks.get(block);
    if (data) return data;
    data = new Uint8Array(BLOCK_BYTES);
    this.disk.seekSync(block * BLOCK_BYTES, Deno.SeekMode.Start);
    if (this.disk.readSync(data) !== BLOCK_BYTES) throw new Error(`The disk ends before block ${block}`);
    this.#blocks.set(block, data);
    return data;
  }

  #trim(): void {
    if (this.#blocks.size <= MAX_CACHED_BLOCKS) return;
    this.flush();
    this.#blocks.clear();
  }
}

function* splitByBlock(data: Uint8Array, offset: number) {
  for (let done = 0; done < data.length;) {
    const start = (offset + done) % BLOCK_BYTES;
    const part = data.subarray(done, done + BLOCK_BYTES - start);
    yield { block: Math.floor((offset + done) / BLOCK_BYTES), start, part };
    done += part.length;
  }
}
