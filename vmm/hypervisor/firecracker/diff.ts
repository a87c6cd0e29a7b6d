import type { Extent, LayerSink } from "../../layers/layer-sink.ts";
import { PositionalFile } from "../../layers/positional-file.ts";

const PAGE_BYTES = 4096;
/** Small enough that reading it from tmpfs does not hold up the event loop. */
const BATCH_BYTES = 1 << 20;

/** Gives the sink the pages of a diff: a sparse file on tmpfs, as long as guest memory, whose holes are unchanged. */
export async function copyDiff(path: string, sink: LayerSink): Promise<void> {
  using file = new PositionalFile(path);
  const data = new Uint8Array(BATCH_BYTES);
  let extents: Extent[] = [];
  let filled = 0;
  for (const { offset: start, length: total } of file.dataExtents()) {
    for (let offset = start; offset < start + total;) {
      const length = Math.min(start + total - offset, BATCH_BYTES - filled);
      file.readSync(data.subarray(filled, filled + length), offset);
      extents.push({ offset, length });
      offset += length;
      filled += length;
      if (filled < BATCH_BYTES) continue;
      await sink.append(extents, data);
      [extents, filled] = [[], 0];
    }
  }
  if (filled > 0) await sink.append(extents, data.subarray(0, filled));
}

/** With huge pages, the untouched neighbours of a dirty page would pass for zeroed ones, and corrupt the guest. */
export function assertExactExtents(dir: string): void {
  const path = `${dir}/extent-probe`;
  using file = new PositionalFile(path, "create");
  Deno.removeSync(path);
  file.truncate(4 << 20);
  file.write(new Uint8Array(PAGE_BYTES), PAGE_BYTES);
  const [first, ...others] = file.dataExtents();
  if (first?.offset !== PAGE_BYTES || first.length !== PAGE_BYTES || others.length > 0) {
    throw new Error(
      `The tmpfs at ${dir} does not keep holes of 4 KiB, so snapshots would be wrong. `
        + "Run: echo never > /sys/kernel/mm/transparent_hugepage/shmem_enabled",
    );
  }
}
