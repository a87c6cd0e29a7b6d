import { isIPv4 } from "node:net";

/** A block of IPv4 addresses, as unsigned 32-bit numbers. */
export interface AddressRange {
  first: number;
  prefixLength: number;
}

/** Takes dotted decimal only: forms such as `010.1` mean different things to different parsers. */
export function parseAddress(text: string): number | undefined {
  return isIPv4(text) ? text.split(".").reduce((address, octet) => address * 256 + Number(octet), 0) : undefined;
}

export function formatAddress(address: number): string {
  return [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join(".");
}

/** Reads an address or a CIDR. Bits beyond the prefix are dropped. */
export function parseRange(text: string): AddressRange | undefined {
  const match = /^([^/]+)(?:\/(3[0-2]|[12]?\d))?$/.exec(text);
  const address = match ? parseAddress(match[1]) : undefined;
  if (!match || address === undefined) return undefined;
  const prefixLength = Number(match[2] ?? 32);
  return { first: address - address % 2 ** (32 - prefixLength), prefixLength };
}

export function formatRange({ first, prefixLength }: AddressRange): string {
  return `${formatAddress(first)}/${prefixLength}`;
}

export function sizeOf(range: AddressRange): number {
  return 2 ** (32 - range.prefixLength);
}

export function anyContains(ranges: readonly AddressRange[], address: number): boolean {
  return ranges.some((range) => address >= range.first && address < range.first + sizeOf(range));
}
