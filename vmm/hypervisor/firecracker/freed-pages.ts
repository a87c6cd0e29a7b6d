/**
 * Finds the pages that a restored guest has reported as free. Firecracker maps fresh anonymous memory over them, but
 * does not count them as dirty, so without this every later snapshot would keep what they once held.
 */
import type { Extent } from "../../layers/layer-sink.ts";
import { ifExists } from "../../sys/files.ts";
import { findWrittenPages } from "../written-pages.ts";

/** A line of `/proc/PID/maps` for private, writable memory: its addresses, its file offset, and its device and inode. */
const MAPPING = /^(\w+)-(\w+) rw-p (\w+) (\S+ \d+)/gm;
const ANONYMOUS = "00:00 0";

/** A part of the memory file that is no longer mapped. `base` is the address that the file's first byte would have. */
interface Hole extends Extent {
  base: number;
}

/** They read as zeros. The guest must be frozen. */
export async function findFreedPages(pid: number, sizeBytes: number): Promise<Extent[]> {
  const maps = await ifExists(Deno.readTextFile(`/proc/${pid}/maps`)) ?? "";
  const holes = holesIn(maps).filter(({ offset, length }) => offset + length <= sizeBytes);
  const freed: Extent[][] = [];
  // A large guest has several regions, each with a base of its own.
  for (const [base, inRegion] of Map.groupBy(holes, (hole) => hole.base)) {
    const [start, last] = [inRegion[0].offset, inRegion.at(-1)!];
    const span = { pid, address: base + start, sizeBytes: last.offset + last.length - start };
    const inUseAgain = (await findWrittenPages(span)).map(({ offset, length }) => ({ offset: start + offset, length }));
    freed.push(without(inRegion, inUseAgain));
  }
  return freed.flat().sort((a, b) => a.offset - b.offset);
}

/** Both lists are in ascending order, and so is the result. */
export function without(extents: readonly Extent[], others: readonly Extent[]): Extent[] {
  const rest: Extent[] = [];
  let next = 0;
  for (let { offset, length } of extents) {
    const end = offset + length;
    for (; next < others.length && others[next].offset < end; next++) {
      if (others[next].offset > offset) rest.push({ offset, length: others[next].offset - offset });
      offset = Math.max(offset, others[next].offset + others[next].length);
      if (offset > end) break;
    }
    if (offset < end) rest.push({ offset, length: end - offset });
  }
  return rest;
}

/** The anonymous memory between two parts of one mapping of a file. */
function holesIn(maps: string): Hole[] {
  const holes: Hole[] = [];
  let part: { file: string; base: number; end: number } | undefined;
  let reached = 0;
  for (const [, startHex, endHex, offsetHex, file] of maps.matchAll(MAPPING)) {
    const [start, end, offset] = [startHex, endHex, offsetHex].map((hex) => parseInt(hex, 16));
    if (start !== reached) part = undefined;
    reached = end;
    if (file === ANONYMOUS) continue;
    const base = start - offset;
    if (part?.file === file && part.base === base && part.end < start) {
      holes.push({ base, offset: part.end - base, length: start - part.end });
    }
    part = { file, base, end };
  }
  return holes;
}
