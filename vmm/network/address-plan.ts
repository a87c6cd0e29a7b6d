import { VmmError } from "../sys/errors.ts";
import { type AddressRange, formatAddress, parseRange, sizeOf } from "./ipv4.ts";

export const DEFAULT_SLOT_CIDR = "198.19.0.0/16";

/** The names and addresses of one server's slots, as the host sees them. */
export interface AddressPlan {
  range: AddressRange;
  /** The host's end of every slot's veth. */
  hostAddress: string;
  slotCount: number;
  /** The name of the host's nftables table, and the start of its links' names. */
  prefix: string;
  linkName(index: number): string;
  slotAddress(index: number): string;
}

export function planAddresses(instanceId: string, cidr: string): AddressPlan {
  const range = parseRange(cidr);
  if (!range || range.prefixLength < 16 || range.prefixLength > 29) {
    throw new VmmError("invalid", `The sandbox network must be an IPv4 CIDR from /16 to /29, not "${cidr}"`);
  }
  if (!/^[0-9a-f]{8}$/.test(instanceId)) throw new Error(`An instance id has 8 hex digits, unlike "${instanceId}"`);
  // With four digits of index, this fills the 15 characters that a link's name may have.
  const prefix = `brd${instanceId}`;
  return {
    range,
    hostAddress: formatAddress(range.first + 1),
    slotCount: sizeOf(range) - 3,
    prefix,
    linkName: (index) => prefix + index.toString(16).padStart(4, "0"),
    slotAddress: (index) => formatAddress(range.first + 2 + index),
  };
}
