import { crc32 } from "node:zlib";
import { blocksBefore, CHECKED_BYTES, HEADER_BYTES } from "./lsmt.ts";

/** The checksums of a layer that is being written, made from each block on its way to the file. Zero is unknown. */
export class BlockChecksums {
  #table = new Uint32Array(1024);

  /** `data` goes to `position` of the file. If that is inside a block, it continues what the block was last given. */
  add(data: Uint8Array, position: number): void {
    this.#growTo(blocksBefore(position + data.length));
    for (let at = 0, end; at < data.length; at = end) {
      const [block, within] = [blockAt(position + at), (position + at) % CHECKED_BYTES];
      end = at + CHECKED_BYTES - within;
      this.#table[block] = crc32(data.subarray(at, end), within === 0 ? 0 : this.#table[block]);
    }
  }

  forget(position: number, length: number): void {
    this.#table.fill(0, blockAt(position), blocksBefore(position + length));
  }

  has(position: number): boolean {
    return this.#table[blockAt(position)] > 0;
  }

  upTo(dataEnd: number): Uint32Array {
    this.#growTo(blocksBefore(dataEnd));
    return this.#table.subarray(0, blocksBefore(dataEnd));
  }

  #growTo(blocks: number): void {
    if (blocks > this.#table.length) this.#table = new Uint32Array(this.#table.buffer.transfer(8 * blocks));
  }
}

/** The number of the block of data that holds a position of the file. */
export function blockAt(position: number): number {
  return Math.floor((position - HEADER_BYTES) / CHECKED_BYTES);
}
