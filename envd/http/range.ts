export interface ByteRange {
  start: number;
  length: number;
}

/** One range of a `Range` header. Several, or a malformed one, give `undefined`: the whole is then a valid answer. */
export function parseRange(header: string | undefined, size: number): ByteRange | "unsatisfiable" | undefined {
  const [, first, last] = header?.match(/^bytes=(\d*)-(\d*)$/) ?? [];
  if ((!first && !last) || (first && last && Number(last) < Number(first))) return undefined;
  const start = first ? Number(first) : Math.max(0, size - Number(last));
  const end = first && last ? Math.min(size, Number(last) + 1) : size;
  return start < end ? { start, length: end - start } : "unsatisfiable";
}
