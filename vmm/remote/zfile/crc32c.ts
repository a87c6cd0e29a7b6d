const POLYNOMIAL = 0x82f63b78;

let slices: Int32Array | undefined;

/** Eight tables of 256 entries: table n advances a byte by n further zero bytes. */
function buildSlices(): Int32Array {
  const table = new Int32Array(8 * 256);
  for (let byte = 0; byte < 256; byte++) {
    let crc = byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? POLYNOMIAL : 0);
    table[byte] = crc;
  }
  for (let i = 256; i < table.length; i++) table[i] = (table[i - 256] >>> 8) ^ table[table[i - 256] & 255];
  return table;
}

/** CRC-32C as overlaybd computes it: unlike the standard one, it inverts neither the seed nor the result. */
export function crc32c(bytes: Uint8Array, seed = 0): number {
  const t = slices ??= buildSlices();
  let crc = seed | 0;
  let i = 0;
  for (const end = bytes.length - 7; i < end; i += 8) {
    crc ^= bytes[i] | bytes[i + 1] << 8 | bytes[i + 2] << 16 | bytes[i + 3] << 24;
    crc = t[0x700 + (crc & 255)] ^ t[0x600 + (crc >>> 8 & 255)] ^ t[0x500 + (crc >>> 16 & 255)]
      ^ t[0x400 + (crc >>> 24)] ^ t[0x300 + bytes[i + 4]] ^ t[0x200 + bytes[i + 5]] ^ t[0x100 + bytes[i + 6]]
      ^ t[bytes[i + 7]];
  }
  for (; i < bytes.length; i++) crc = (crc >>> 8) ^ t[(crc ^ bytes[i]) & 255];
  return crc >>> 0;
}
