import { isIPv4, isIPv6 } from "node:net";
import { matchesName, parseHeaderRules, type RuleOwner, type SiteRule } from "../interception/header-rules.ts";
import { VmmError } from "../sys/errors.ts";
import { type AddressRange, anyContains, formatRange, parseAddress, parseRange, sizeOf } from "./ipv4.ts";
import type { EgressPolicy } from "./network.ts";
import { parseProxyAddress, type SocksProxy } from "./proxies.ts";

/** In each of `allowOut` and `denyOut`. */
export const MAX_POLICY_ENTRIES = 1024;

const MAX_NAME_LENGTH = 253;
const NAME = /^([a-z0-9_-]{1,63}\.)*[a-z][a-z0-9-]{0,62}$/;
const EVERY_ADDRESS: AddressRange = { first: 0, prefixLength: 0 };

/** A policy, parsed. Rules are written from this, so none of the user's text reaches them. */
export interface EgressRules {
  allowed: AddressRange[];
  denied: AddressRange[];
  /** Lower-case names, each perhaps after `*.`; or `*`, for any name. */
  domains: string[];
  siteRules: SiteRule[];
  owner?: RuleOwner;
  proxy?: SocksProxy;
  dnsServers: readonly string[];
}

export interface Verdict {
  allowed: boolean;
  /** What decided, as the record of egress shows it. */
  rule: string;
}

/** Throws an "invalid" `VmmError` that names the first bad entry. */
export function checkEgressPolicy(policy: EgressPolicy): void {
  parseEgressPolicy(policy);
}

export function parseEgressPolicy(policy: EgressPolicy): EgressRules {
  const { internet, headerRules, proxy, dnsServers = [] } = policy;
  const lists = { allowed: [], denied: internet ? [] : [EVERY_ADDRESS], domains: [] };
  const siteRules = parseHeaderRules(headerRules?.sites ?? {});
  const rules: EgressRules = { ...lists, siteRules, owner: headerRules?.owner, proxy, dnsServers };
  if (proxy) parseProxyAddress(proxy.address);
  for (const entry of entriesOf(policy, "allowOut")) {
    const range = parseRange(entry);
    const pattern = entry === "*" || isDomainName(entry.replace(/^\*\./, "")) ? normalizeName(entry) : undefined;
    if (range) rules.allowed.push(range);
    else if (pattern) rules.domains.push(pattern);
    else throw badEntry("allowOut", entry, "an IPv4 address, a CIDR or a domain such as example.com or *.example.com");
  }
  for (const entry of entriesOf(policy, "denyOut")) {
    const range = parseRange(entry);
    if (!range) throw badEntry("denyOut", entry, "an IPv4 address or a CIDR; domains can only be allowed");
    rules.denied.push(range);
  }
  for (const entry of dnsServers) {
    if (!isIPv4(entry)) throw badEntry("dnsServers", entry, "an IPv4 address");
    // As on E2B, where a guest needs them to look its domains up.
    if (rules.domains.length > 0) rules.allowed.push(parseRange(entry)!);
  }
  return rules;
}

/** Undefined unless a domain of `allowOut` allows it. */
export function judgeName({ domains }: EgressRules, name: string): Verdict | undefined {
  const pattern = isDomainName(name) && domains.find((pattern) => matchesName(pattern, normalizeName(name)));
  return pattern ? { allowed: true, rule: `allowOut: ${pattern}` } : undefined;
}

export function judgeAddress({ allowed, denied }: EgressRules, ipv4Address: string): Verdict {
  const address = parseAddress(ipv4Address)!;
  const [allowing, denying] = [allowed, denied].map((list) => list.find((range) => anyContains([range], address)));
  if (allowing) return { allowed: true, rule: `allowOut: ${formatRange(allowing)}` };
  return denying ? { allowed: false, rule: `denyOut: ${formatRange(denying)}` } : { allowed: true, rule: "default" };
}

/** Under an allow list only its names resolve, since a query carries data. */
export function judgeLookup(rules: EgressRules, name: string): Verdict {
  if (!deniesByDefault(rules)) return { allowed: true, rule: "default" };
  return judgeName(rules, name) ?? { allowed: false, rule: "not in allowOut" };
}

export function siteRuleFor({ siteRules }: EgressRules, name: string): SiteRule | undefined {
  return siteRules.find(({ site }) => matchesName(site, name));
}

/** Whether some connections can only be judged by the name that they ask for. */
export function needsNames({ domains, denied }: EgressRules): boolean {
  return domains.length > 0 && denied.length > 0;
}

/** Whether the policy is a list of what is allowed, rather than of what is denied. */
export function deniesByDefault({ allowed, denied }: EgressRules): boolean {
  return coversEverything(denied) && !coversEverything(allowed);
}

function coversEverything(ranges: AddressRange[]): boolean {
  // If there is a gap, it starts at zero or just past a range.
  const gapStarts = [0, ...ranges.map((range) => (range.first + sizeOf(range)) % 2 ** 32)];
  return gapStarts.every((address) => anyContains(ranges, address));
}

export function isDomainName(name: string): boolean {
  return name.length <= MAX_NAME_LENGTH && /^[\w.-]+$/.test(name) && NAME.test(normalizeName(name));
}

export function normalizeName(name: string): string {
  return name.toLowerCase().replace(/\.$/, "");
}

function entriesOf(policy: EgressPolicy, list: "allowOut" | "denyOut"): readonly string[] {
  const { length } = policy[list];
  if (length > MAX_POLICY_ENTRIES) {
    throw new VmmError("invalid", `${list} has ${length} entries; the limit is ${MAX_POLICY_ENTRIES}`);
  }
  // Guests have no IPv6, so to deny some of it asks for nothing.
  return list === "denyOut" ? policy[list].filter((entry) => !isIpv6Range(entry)) : policy[list];
}

function isIpv6Range(entry: string): boolean {
  return isIPv6(entry.replace(/\/\d{1,3}$/, ""));
}

function badEntry(list: string, entry: string, expected: string): VmmError {
  return new VmmError("invalid", `The ${list} entry ${JSON.stringify(entry.slice(0, 300))} is not ${expected}`);
}
