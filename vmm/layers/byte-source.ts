/** Immutable bytes with random access: a local file, a decompressed view, or a cached remote object. */
export interface ByteSource {
  readonly sizeBytes: number;
  /**
   * Fills all of `target` or fails. Bytes that are at hand are read at once and nothing is returned, which keeps
   * promises off the hot path. A promise means that they are being fetched: `target` is filled when it resolves.
   */
  read(target: Uint8Array, offset: number): void | Promise<void>;
  close(): void;
}
