import type { ByteSource } from "../layers/byte-source.ts";

/** A layer's bytes as they are kept, before any unwrapping. */
export interface StoredBytes extends ByteSource {
  /** Drops a range that turned out corrupt from the cache, if there is one, so that the next read fetches it anew. */
  forget?(offset: number, length: number): void;
}

export function checkRange(source: ByteSource, offset: number, length: number): void {
  if (offset < 0 || offset + length > source.sizeBytes) {
    throw new RangeError(`Cannot read ${length} bytes at ${offset} of a layer of ${source.sizeBytes}`);
  }
}
