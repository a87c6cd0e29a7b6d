/** A range of a disk or memory image, in bytes. Both ends are multiples of 512. */
export interface Extent {
  offset: number;
  length: number;
}

/** Takes the content of a new layer. Extents come in ascending order, across calls too, and never overlap. */
export interface LayerSink {
  /** `data` holds the extents back to back, and may be reused once this resolves. All-zero pages take no space. */
  append(extents: readonly Extent[], data: Uint8Array): Promise<void>;
}
