/**
 * Finds and copies the guest pages that a hypervisor has written. Guest memory is a private mapping, so those are
 * its anonymous pages: present or swapped, and not file-backed. The set is never cleared.
 */
import { copyExtents } from "../layers/copy-extents.ts";
import type { Extent, LayerSink } from "../layers/layer-sink.ts";
import { checked, cString, libcFunctions } from "../sys/libc.ts";
import type { GuestMemory } from "./hypervisor.ts";

const PAGE_BYTES = 4096;
const O_CLOEXEC = 0o2000000;

const libc = libcFunctions({
  open: { parameters: ["buffer", "i32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  ioctl: { parameters: ["i32", "u64", "buffer"], result: "i32", nonblocking: true },
  pread: { parameters: ["i32", "buffer", "usize", "i64"], result: "isize", nonblocking: true },
  process_vm_readv: { parameters: ["i32", "buffer", "u64", "buffer", "u64", "u64"], result: "isize" },
});

/** It blocks the thread for a few milliseconds at a time. */
export async function copyWrittenPages(memory: GuestMemory, sink: LayerSink): Promise<void> {
  await copyExtents(await findWrittenPages(memory), (batch, target) => readExtents(memory, batch, target), sink);
}

export async function findWrittenPages(memory: GuestMemory, method = scanPagemap): Promise<Extent[]> {
  const pagemap = checked("open a pagemap", libc().open(cString(`/proc/${memory.pid}/pagemap`), O_CLOEXEC));
  try {
    return await method(pagemap, memory);
  } finally {
    libc().close(pagemap);
  }
}

const PAGEMAP_SCAN = 0xc0606610n;
const PAGE_IS = { file: 4n, present: 8n, swapped: 16n, zeroPage: 32n };
const REGIONS_PER_SCAN = 4096;

/** Linux 6.7's ioctl, whose cost follows the pages in use and not the size of the guest. */
async function scanPagemap(pagemap: number, memory: GuestMemory): Promise<Extent[]> {
  const extents: Extent[] = [];
  // struct page_region { u64 start, end, categories; }
  const regions = new BigUint64Array(3 * REGIONS_PER_SCAN);
  const end = BigInt(memory.address + memory.sizeBytes);
  const excluded = PAGE_IS.file | PAGE_IS.zeroPage;
  for (let start = BigInt(memory.address); start < end;) {
    // dprint-ignore
    const request = BigUint64Array.of(
      // struct pm_scan_arg: size, flags, start, end, walk_end, vec, vec_len, max_pages,
      96n, 0n, start, end, 0n, addressOf(regions), BigInt(REGIONS_PER_SCAN), 0n,
      // category_inverted, category_mask, category_anyof_mask, return_mask
      excluded, excluded, PAGE_IS.present | PAGE_IS.swapped, 0n,
    );
    const count = await libc().ioctl(pagemap, PAGEMAP_SCAN, request);
    if (count < 0) return readPagemap(pagemap, memory);
    for (let i = 0; i < 3 * count; i += 3) {
      extents.push({ offset: Number(regions[i]) - memory.address, length: Number(regions[i + 1] - regions[i]) });
    }
    // Some kernels report a walk_end that lies before the last region returned.
    start = count === REGIONS_PER_SCAN ? regions[3 * count - 2] : end;
  }
  return extents;
}

/** For older kernels: one 64-bit entry a page, whose top three bits say present, swapped and file-backed. */
export async function readPagemap(pagemap: number, memory: GuestMemory): Promise<Extent[]> {
  const halves = new Uint32Array(2 * memory.sizeBytes / PAGE_BYTES);
  const position = BigInt(memory.address / PAGE_BYTES * 8);
  const count = await libc().pread(pagemap, halves, BigInt(halves.byteLength), position);
  if (Number(count) !== halves.byteLength) throw new Error("Cannot read the hypervisor's pagemap");
  const extents: Extent[] = [];
  for (let page = 0; page < halves.length / 2; page++) {
    const flags = halves[2 * page + 1] >>> 29;
    if (flags !== 0b100 && flags !== 0b010) continue;
    const last = extents.at(-1);
    if (last && last.offset + last.length === page * PAGE_BYTES) last.length += PAGE_BYTES;
    else extents.push({ offset: page * PAGE_BYTES, length: PAGE_BYTES });
  }
  return extents;
}

function readExtents(memory: GuestMemory, extents: readonly Extent[], target: Uint8Array<ArrayBuffer>): void {
  const local = BigUint64Array.of(addressOf(target), BigInt(target.length));
  const remote = BigUint64Array.from(
    extents.flatMap(({ offset, length }) => [memory.address + offset, length]),
    BigInt,
  );
  const count = libc().process_vm_readv(memory.pid, local, 1n, remote, BigInt(extents.length), 0n);
  if (Number(count) !== target.length) throw new Error("Cannot read the guest's memory");
}

function addressOf(view: ArrayBufferView<ArrayBuffer>): bigint {
  return Deno.UnsafePointer.value(Deno.UnsafePointer.of(view));
}
