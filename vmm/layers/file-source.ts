import type { ByteSource } from "./byte-source.ts";
import { PositionalFile } from "./positional-file.ts";

/** A local file as a `ByteSource`. What the page cache lacks is read off the event loop. */
export function openFileSource(path: string): ByteSource {
  const file = new PositionalFile(path);
  return {
    sizeBytes: file.measureBytes(),
    read: (target, offset) => file.read(target, offset),
    close: () => void file.closeInPool(),
  };
}
