import standard from "crc-32/crc32c.js";

/** CRC-32C as overlaybd computes it: unlike the standard one, it inverts neither the seed nor the result. */
export function crc32c(bytes: Uint8Array, seed = 0): number {
  return ~standard.buf(bytes, ~seed) >>> 0;
}
