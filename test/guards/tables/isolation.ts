/** What no guest reaches, whatever its policy. */
import { caughtBy, cut, hangsWithout, never, swap } from "../guard.ts";

const RULES = "vmm/network/rulesets.ts";
const FIREWALL = "vmm/network/host-firewall.ts";
const LINKS = "vmm/network/slot-links.ts";
const NETWORK = "vmm/network/open-network.ts";
const OPERATOR = "vmm/network/operator-policy.ts";

export default [
  caughtBy("network/isolation", "the host's rules ... the host, another sandbox and the denied ranges", {
    "the host's rules close its services": swap(RULES, "\"accept\")}\n    goto refuse", "\"accept\")}"),
    "the host's rules close other sandboxes": cut(RULES, "oifname ${slots} goto refuse"),
    "the host's rules close the denied ranges": swap(RULES, "\"ip daddr\", operator.denied", "\"ip daddr\", []"),
  }),
  caughtBy("network/isolation", "the slot's rules ... the host, another sandbox and the denied ranges", {
    "the slot's rules close the host's services": cut(NETWORK, ", ...hostAddresses"),
    "the slot's rules close other sandboxes": swap(NETWORK, "return [plan.range, ", "return ["),
    "the slot's rules close the denied ranges": swap(RULES, "destination, operator.denied", "destination, []"),
  }),
  caughtBy("network/isolation", "the host's rules ... where a range does not open the host", {
    "an allowed range does not open the host": cut(OPERATOR, ".filter((range) => range.prefixLength === 32)"),
  }),
  caughtBy("network/isolation", "the host's rules ... a port that the host publishes", {
    "ports that the host publishes are closed": swap(RULES, "ct status dnat goto refuse", "ct status dnat accept"),
  }),
  caughtBy("network/isolation", "the default deny list is in both rule sets", {
    "private ranges are denied by default": cut(OPERATOR, "\"192.168.0.0/16\","),
    "link-local addresses are denied by default": cut(OPERATOR, "\"169.254.0.0/16\","),
    "Azure's host agent is denied by default": cut(OPERATOR, "\"168.63.129.16/32\","),
  }),
  caughtBy("network/isolation", "can neither forge its source nor send IP options", {
    "forged sources are dropped": cut(RULES, "iifname ${TAP_NAME} ip saddr != ${GUEST_LINK.address} drop"),
    "IP options are dropped": swap(RULES, "ip hdrlength != 5 drop", "ip hdrlength != 5 accept"),
  }),
  caughtBy("network/isolation", "a slot has no IPv6", {
    "a slot has no IPv6": swap(LINKS, "disable_ipv6\", \"1\"", "disable_ipv6\", \"0\""),
    "the host's end of a slot has no IPv6": cut(LINKS, "link set ${link} addrgenmode none"),
  }),
  caughtBy("network/isolation", "only the server reaches a guest", {
    "other users of the host reach no guest": swap(RULES, "${serverUid} goto refuse", "${serverUid} accept"),
  }),
  caughtBy("network/isolation", "the hypervisor's own process has no network", {
    "the hypervisor has no network": swap(RULES, "ct state new drop", "ct state new accept"),
  }),
  caughtBy("network/isolation", "cannot fill the host's connection table", {
    "new connections have a rate": cut(RULES, "limit rate over ${NEW_CONNECTION_RATE} drop"),
    "connections are counted": cut(RULES, "ct count over ${MAX_GUEST_CONNECTIONS} goto refuse"),
  }),
  caughtBy("network/isolation", "guests work though it drops all that it does not know", {
    "guests get past another firewall's drops": cut(FIREWALL, "await this.#setIptablesRules(\"present\");"),
    "another firewall is left as it was": cut(FIREWALL, "await this.#setIptablesRules(\"absent\");"),
  }),
  hangsWithout("network/isolation", "Brood's rules come back after it reloads", {
    "the rules return after a reload": swap(FIREWALL, "() => this.#repair()", "() => {}"),
  }),
  caughtBy("network/slots", "an address without a slot leads nowhere", {
    "an address without a slot leads nowhere": cut(
      FIREWALL,
      "await run([\"ip\", \"route\", \"replace\", \"unreachable\", formatRange(this.plan.range)]);",
    ),
  }),
  caughtBy("network/slots", "two servers share a host", {
    "overlapping servers are refused": cut(FIREWALL, "this.#checkRangeIsFree();"),
  }),
  caughtBy("network/greedy-guest", "queries that get no answer do not pile up", {
    "pending queries are counted": never("vmm/network/guest-resolver.ts", "pendingQueries >= MAX_PENDING_QUERIES"),
  }),
  caughtBy("network/greedy-guest", "a flood of queries is dropped", {
    "queries have a rate": cut(RULES, "limit rate over ${DNS_PACKET_RATE} drop"),
  }),
  caughtBy("network/greedy-guest", "connections that name no server do not pile up", {
    "connections to the gate are counted": cut("vmm/network/slot-server.ts", "server.maxConnections = maxConnections;"),
  }),
  caughtBy("network/greedy-guest", "a connection that names no server in time", {
    "the gate does not wait for ever": swap("vmm/network/name-gate.ts", "\"readable\", { signal }", "\"readable\""),
  }),
];
