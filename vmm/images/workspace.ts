import { explainFullDisk } from "../layers/disk-space.ts";
import type { LayerId } from "../layers/layer-id.ts";
import type { Storage } from "../storage/client/storage.ts";
import type { Chunks } from "../sys/bytes.ts";

/** What one job needs of the host, to turn an image into layers or layers into an image. */
export interface Workspace {
  storage: Storage;
  layersDir: string;
  /** The job's own, on the filesystem of `layersDir`. Its owner deletes it. */
  scratchDir: string;
  /** Keeps a layer, which need not exist yet, from being collected while the job lasts. */
  hold(id: LayerId): void;
  /** Throws `disk_full` unless that much more may be written. */
  assertRoomFor(bytes: number): void;
  report(message: string): void;
  signal: AbortSignal;
}

export interface Disk {
  stack: readonly LayerId[];
  sizeBytes: number;
}

/** Writes a file, and stops at the disk's reserve. */
export async function writeScratchFile(workspace: Workspace, path: string, chunks: Chunks): Promise<void> {
  try {
    using file = await Deno.open(path, { write: true, create: true, truncate: true, mode: 0o600 });
    for await (const chunk of chunks) {
      workspace.signal.throwIfAborted();
      workspace.assertRoomFor(chunk.length);
      for (let written = 0; written < chunk.length;) written += await file.write(chunk.subarray(written));
    }
  } catch (error) {
    throw explainFullDisk(error);
  }
}

export function formatMiB(bytes: number): string {
  return `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}
