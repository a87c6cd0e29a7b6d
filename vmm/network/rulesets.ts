/** The nftables rules. A slot's own hold its guest; the host's know the host's addresses and do the routing out. */
import { GUEST_LINK } from "../../envd/wire.ts";
import type { AddressPlan } from "./address-plan.ts";
import { ATTEMPTS_SET, COUNT_ATTEMPT } from "./attempts.ts";
import { type EgressRules, needsNames } from "./egress-policy.ts";
import { type AddressRange, formatRange } from "./ipv4.ts";
import {
  DNS_PORT,
  EGRESS_GATE_PORT,
  FIRST_VOLUME_PORT,
  HOST_SERVICE_PORT,
  HTTPS_PORT,
  MAX_SHARED_MOUNTS,
  TAP_NAME,
  UNRESOLVED_ADDRESS,
  UPLINK_NAME,
  VOLUME_GATE_PORT,
  WEB_PORTS,
} from "./network.ts";
import type { OperatorPolicy } from "./operator-policy.ts";

/** These keep one guest from filling the host's connection table. Past them, new connections are refused or wait. */
export const MAX_GUEST_CONNECTIONS = 4096;
export const PACKETS_PER_SECOND = 200;
const NEW_CONNECTION_RATE = `${PACKETS_PER_SECOND}/second burst 2000 packets`;
/** Of packets to the resolver, each of which costs the server's event loop some time. */
const DNS_PACKET_RATE = `${PACKETS_PER_SECOND}/second burst 1000 packets`;

const VOLUME_PORTS = `${FIRST_VOLUME_PORT}-${FIRST_VOLUME_PORT + 2 * MAX_SHARED_MOUNTS - 1}`;

const REFUSE = `
  chain refuse {
    meta l4proto tcp reject with tcp reset
    reject
  }`;

/** Replaces a table's rules in one step. Its chains stay hooked, so that no packet slips between old and new. */
function replacing(table: string, chains: string): string {
  return `add table ${table}\nflush table ${table}\ntable ${table} {${REFUSE}${chains}\n}\n`;
}

/** A rule for addresses in `ranges` but not in `except`. nftables has no empty set. */
function rule(field: string, ranges: AddressRange[], except: AddressRange[], verdict: string): string {
  if (ranges.length === 0) return "";
  const setOf = (members: AddressRange[]) => `{ ${members.map(formatRange).join(", ")} }`;
  return `${field} ${setOf(ranges)} ${except.length > 0 ? `${field} != ${setOf(except)}` : ""} ${verdict}`;
}

export function needsGate(rules: EgressRules, hasOperatorProxy: boolean): boolean {
  return needsNames(rules) || rules.siteRules.length > 0 || rules.proxy !== undefined || hasOperatorProxy;
}

/**
 * Applies to every packet of a connection, so that a new policy also ends the connections that it forbids.
 * `offLimits` and the operator's ranges are here too, to hold even if someone flushes the host's rules.
 */
export function slotRuleset(
  plan: AddressPlan,
  offLimits: AddressRange[],
  operator: OperatorPolicy,
  rules: EgressRules,
  hasOperatorProxy = false,
): string {
  const destination = "ct original ip daddr";
  const forbidden = (verdict: string) => `
    ${rule(destination, offLimits, [], verdict)}
    ${rule(destination, operator.denied, operator.allowed, verdict)}`;
  const toGate = `meta l4proto tcp redirect to :${EGRESS_GATE_PORT}`;
  const gatedPorts = hasOperatorProxy ? WEB_PORTS : rules.siteRules.length > 0 ? [HTTPS_PORT] : [];
  const gating = `
    ${hasOperatorProxy ? `ip daddr ${UNRESOLVED_ADDRESS} tcp dport { ${WEB_PORTS} } ${toGate}` : ""}
    ${forbidden("return")}
    ${rule(destination, rules.denied, rules.allowed, needsNames(rules) ? toGate : "return")}
    ${rules.proxy ? toGate : gatedPorts.length > 0 ? `tcp dport { ${gatedPorts} } ${toGate}` : ""}`;
  return replacing(
    "ip slot",
    `${ATTEMPTS_SET}
  chain check_source {
    type filter hook prerouting priority raw
    iifname ${TAP_NAME} ip saddr != ${GUEST_LINK.address} drop
    iifname ${TAP_NAME} ip hdrlength != 5 drop comment "options can route a packet onwards"
  }
  chain divert {
    type nat hook prerouting priority dstnat
    iifname ${UPLINK_NAME} ip saddr ${plan.hostAddress} dnat to ${GUEST_LINK.address}
    iifname ${UPLINK_NAME} return
    ip daddr ${GUEST_LINK.gateway} tcp dport ${VOLUME_PORTS} redirect to :${VOLUME_GATE_PORT}
    ${needsGate(rules, hasOperatorProxy) ? gating : ""}
  }
  chain forward {
    type filter hook forward priority filter
    ct status dnat accept comment "the host's connections to the guest"
    ct state invalid drop
    ${COUNT_ATTEMPT}
    ${rules.proxy ? `meta l4proto tcp goto refuse comment "from before there was a proxy"` : ""}
    ${forbidden("goto refuse")}
    ${rule(destination, rules.denied, rules.allowed, "goto refuse")}
    ct state new jump limit_connections
  }
  chain input {
    type filter hook input priority filter
    iifname != ${TAP_NAME} drop
    ct state new jump limit_connections
    ct status dnat accept comment "diverted to a gate"
    ip daddr ${GUEST_LINK.gateway} meta l4proto { tcp, udp } th dport ${DNS_PORT} goto resolver
    ip daddr ${GUEST_LINK.gateway} tcp dport ${HOST_SERVICE_PORT} accept
    goto refuse
  }
  chain resolver {
    limit rate over ${DNS_PACKET_RATE} drop
  }
  chain limit_connections {
    limit rate over ${NEW_CONNECTION_RATE} drop
    ct count over ${MAX_GUEST_CONNECTIONS} goto refuse
  }
  chain output {
    type filter hook output priority filter
    oifname ${UPLINK_NAME} ct state new drop comment "the hypervisor's process has no network"
  }
  chain hide_guest {
    type nat hook postrouting priority srcnat
    oifname ${UPLINK_NAME} masquerade
  }`,
  );
}

/** Touches only packets to and from this server's slots. */
export function hostRuleset(plan: AddressPlan, operator: OperatorPolicy, serverUid: number): string {
  const slots = `"${plan.prefix}*"`;
  return replacing(
    `inet ${plan.prefix}`,
    `
  chain input {
    type filter hook input priority filter
    iifname != ${slots} accept
    ct direction reply accept
    ${rule("ip daddr", operator.allowedOnHost, [], "accept")}
    goto refuse
  }
  chain forward {
    type filter hook forward priority filter
    iifname != ${slots} oifname != ${slots} accept
    tcp flags syn tcp option maxseg size set rt mtu
    ct state invalid drop
    ct direction reply accept
    oifname ${slots} goto refuse
    ${rule("ct original ip daddr", operator.allowedOnHost, [], "accept")}
    ct status dnat goto refuse comment "a port that the host publishes, as Docker does"
    ${rule("ip daddr", operator.denied, operator.allowed, "goto refuse")}
  }
  chain output {
    type filter hook output priority filter
    oifname ${slots} ct state new meta skuid != ${serverUid} goto refuse comment "envd trusts the host"
  }
  chain hide_slots {
    type nat hook postrouting priority srcnat
    ip saddr ${formatRange(plan.range)} oifname != ${slots} masquerade
  }`,
  );
}
