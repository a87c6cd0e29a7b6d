import { copyExtents } from "../../layers/copy-extents.ts";
import type { LayerSink } from "../../layers/layer-sink.ts";
import { PositionalFile } from "../../layers/positional-file.ts";

const PAGE_BYTES = 4096;

/** Gives the sink the pages of a diff: a sparse file on tmpfs, as long as guest memory, whose holes are unchanged. */
export async function copyDiff(path: string, sink: LayerSink): Promise<void> {
  using file = new PositionalFile(path);
  await copyExtents(file.dataExtents(), (batch, target) => {
    let at = 0;
    for (const { offset, length } of batch) file.readSync(target.subarray(at, at += length), offset);
  }, sink);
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
