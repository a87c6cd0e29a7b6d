import { isIPv6 } from "node:net";
import { VmmError } from "../sys/errors.ts";
import { type AddressRange, anyContains, parseAddress, parseRange } from "./ipv4.ts";

/** Private, shared, link-local (with the clouds' metadata services), multicast and reserved addresses. */
const DEFAULT_DENIED_RANGES: readonly string[] = [
  "0.0.0.0/8",
  "10.0.0.0/8",
  // Where Google's Kubernetes puts a cluster's Services. It looks public, but is not on the internet.
  "34.118.224.0/20",
  "100.64.0.0/10",
  "127.0.0.0/8",
  // Azure's host agent, the one metadata service on a public address.
  "168.63.129.16/32",
  "169.254.0.0/16",
  "172.16.0.0/12",
  "192.0.0.0/24",
  "192.168.0.0/16",
  "198.18.0.0/15",
  "224.0.0.0/3",
];

/** Connecting to these reaches the host itself. */
const THIS_HOST: AddressRange[] = [{ first: 0, prefixLength: 8 }, { first: 127 * 2 ** 24, prefixLength: 8 }];

export interface OperatorSettings {
  /** Exceptions to what is denied. One of the host's own addresses is opened only by naming it alone. */
  allowedRanges?: readonly string[];
  /** Denied as well as the private and special-purpose ranges. */
  deniedRanges?: readonly string[];
}

/** What no guest may reach, whatever its own policy says. */
export interface OperatorPolicy {
  allowed: AddressRange[];
  denied: AddressRange[];
  /** Those of `allowed` that are single addresses. */
  allowedOnHost: AddressRange[];
}

export function parseOperatorPolicy(settings: OperatorSettings): OperatorPolicy {
  const allowed = parseRanges("allowed", settings.allowedRanges ?? []);
  const denied = parseRanges("denied", [...DEFAULT_DENIED_RANGES, ...settings.deniedRanges ?? []]);
  return { allowed, denied, allowedOnHost: allowed.filter((range) => range.prefixLength === 32) };
}

/**
 * Whether the host must not connect to this IP address on a user's behalf. Check the address that is then dialled,
 * not a name, which may resolve differently the second time.
 */
export function isAddressDenied(policy: OperatorPolicy, ipAddress: string): boolean {
  const address = parseAddress(ipAddress);
  if (address === undefined) return !isGlobalIpv6(ipAddress) || isOwnAddress(ipAddress);
  if (anyContains(THIS_HOST, address) || isOwnAddress(ipAddress)) return !anyContains(policy.allowedOnHost, address);
  return anyContains(policy.denied, address) && !anyContains(policy.allowed, address);
}

/** In 2000::/3, and not 6to4 or Teredo, which carry an IPv4 address inside. */
function isGlobalIpv6(text: string): boolean {
  return isIPv6(text) && !text.includes("%") && /^\[(?!2002:|2001:0?:)[23][0-9a-f]{3}:/.test(canonical(text));
}

/** Listing them takes a time that grows with the number of sandboxes, so a list serves for a second. */
let own = { addresses: new Set<string>(), listedAtMs: -Infinity };

function isOwnAddress(text: string): boolean {
  if (performance.now() - own.listedAtMs > 1000) {
    const addresses = new Set(Deno.networkInterfaces().map(({ address }) => canonical(address)));
    own = { addresses, listedAtMs: performance.now() };
  }
  return own.addresses.has(canonical(text));
}

function canonical(address: string): string {
  return address.includes(":") ? new URL(`http://[${address}]`).hostname : address;
}

function parseRanges(kind: string, entries: readonly string[]): AddressRange[] {
  return entries.map((entry) => {
    const range = parseRange(entry);
    if (!range) throw new VmmError("invalid", `The ${kind} range "${entry}" is not an IPv4 address or CIDR`);
    return range;
  });
}
