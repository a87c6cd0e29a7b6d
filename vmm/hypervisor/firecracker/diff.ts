import { copyExtents } from "../../layers/copy-extents.ts";
import type { LayerExtent, LayerWriter } from "../../layers/layer-writer.ts";
import { PositionalFile } from "../../layers/positional-file.ts";
import type { MemoryDiff } from "../hypervisor.ts";
import { without } from "./freed-pages.ts";

const PAGE_BYTES = 4096;

/** Gives the sink the pages of a diff: a sparse file on tmpfs, as long as guest memory, whose holes are unchanged. */
export async function copyDiff({ diffPath, freed }: MemoryDiff, sink: Pick<LayerWriter, "append">): Promise<void> {
  using file = new PositionalFile(diffPath);
  const changed = [...file.dataExtents()];
  const zeros: LayerExtent[] = without(freed, changed).map((extent) => ({ ...extent, isZero: true })).reverse();
  const append = (batch: readonly LayerExtent[], data: Uint8Array): Promise<void> => {
    const extents: LayerExtent[] = [];
    for (const extent of batch) {
      while (zeros.length > 0 && zeros.at(-1)!.offset < extent.offset) extents.push(zeros.pop()!);
      extents.push(extent);
    }
    return sink.append(extents, data);
  };
  await copyExtents(changed, (batch, target) => {
    let at = 0;
    for (const { offset, length } of batch) file.readSync(target.subarray(at, at += length), offset);
  }, { append });
  if (zeros.length > 0) await sink.append(zeros.reverse(), new Uint8Array());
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
