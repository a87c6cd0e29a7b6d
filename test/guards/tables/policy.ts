/** A sandbox's own network policy. */
import { caughtBy, cut, never, swap } from "../guard.ts";

const RULES = "vmm/network/rulesets.ts";
const POLICY = "vmm/network/egress-policy.ts";
const GATE = "vmm/network/name-gate.ts";
const SLOT = "vmm/network/slot.ts";

export default [
  caughtBy("network/policy", "by address ... internet", {
    "no internet denies every address": swap(POLICY, "policy.internet ? [] : [EVERY_ADDRESS]", "[]"),
  }),
  caughtBy("network/policy", "by address ... denyOut", {
    "denyOut denies": cut(POLICY, "rules.denied.push(range);"),
    "allowOut beats denyOut": swap(RULES, "rules.allowed, \"goto refuse\"", "[], \"goto refuse\""),
  }),
  caughtBy("network/policy", "without the internet nothing leaves", {
    "queries carry nothing out": never("vmm/network/guest-resolver.ts", "!mayResolve(question.name)"),
  }),
  caughtBy("network/policy", "a new policy ends the connections that it forbids", {
    "a replacement ends connections by address": swap(
      RULES,
      "${forbidden(\"goto refuse\")}",
      "ct state established accept\n${forbidden(\"goto refuse\")}",
    ),
  }),
  caughtBy("network/policy", "a new policy ends the connections to names that it drops", {
    "a replacement ends connections by name": cut(SLOT, "this.#gate?.setRules(rules);"),
  }),
  caughtBy("network/policy", "of policies set at once the last holds", {
    "replacements take turns": swap(SLOT, "this.#lastStep.then(step)", "Promise.resolve().then(step)"),
  }),
  caughtBy("network/policy", "an allowed name opens neither its address nor its neighbours", {
    "the gate passes only allowed names": [
      never(GATE, "!allowsName(this.#rules, name)"),
      cut(GATE, "this.setRules(this.#rules);"),
    ],
  }),
  caughtBy("network/policy", "an allowed name leads where DNS says", {
    "the gate cannot be dialled": swap(RULES, "goto resolver\n    goto refuse", "goto resolver"),
  }),
  caughtBy("network/policy", "an allowed name leads to no private address", {
    "an allowed name leads to no denied address": cut(GATE, "if (isForbidden(address)) continue;"),
  }),
  caughtBy("network/parsers", "the pattern", {
    "a name matches whole": swap(POLICY, "normal === pattern", "normal.endsWith(pattern)"),
    "a wildcard matches at a dot": swap(POLICY, "pattern.slice(1)", "pattern.slice(2)"),
    "only names match": cut(POLICY, "if (!isDomainName(name)) return false;"),
  }),
  caughtBy("network/parsers", "is refused by name", {
    "a bad entry is refused": swap(POLICY, "else throw badEntry(", "else badEntry("),
  }),
  caughtBy("network/parsers", "a connection's server name", {
    "a request with two hosts has no name": swap("vmm/network/server-name.ts", "hosts.length === 1", "hosts.length"),
    "a ClientHello with two names has none": swap("vmm/network/server-name.ts", "names.length === 1", "names.length"),
    "a request for a whole URL has no name": never("vmm/network/server-name.ts", "!/^[A-Z]*( ?$| \\/)/.test(text)"),
  }),
  caughtBy("network/parsers", "only a plain query for one name is passed on", {
    "a dot in a label fakes no name": never("vmm/network/dns-message.ts", "label.includes(\".\")"),
  }),
  caughtBy("network/slots", "a policy holds with no server", {
    "adoption keeps the policy": swap("vmm/network/open-network.ts", "setPolicy(policy)", "setPolicy(OPEN_EGRESS)"),
  }),
  caughtBy("network/sandbox-policy", "is closed before the guest's first instruction", {
    "it precedes the first instruction": [
      swap("vmm/machines/machines.ts", "jail.slot.setPolicy(egress)", "false"),
      swap(
        "vmm/machines/machines.ts",
        "endPhase(\"handshake\");",
        "await machine.jail.slot.setPolicy(request.egress);",
      ),
    ],
  }),
  caughtBy("api/host-state", "a policy is in the rules", {
    "create sets it": swap("api/sandboxes/create.ts", "egressOf(plan.network)", "egressOf({})"),
    "allow_internet_access is read": swap("api/sandboxes/network.ts", "allowInternetAccess !== false", "true"),
    "a replacement is loaded": cut("api/routes/sandboxes.ts", "await machine?.setEgress(egressOf(network));"),
    "it follows a pause": swap("api/sandboxes/pause.ts", "egressOf(row.network)", "egressOf({})"),
    "it follows a fork": swap("api/sandboxes/branch.ts", "{ ...inherited,", "{ ...inherited, network: {},"),
  }),
  caughtBy("api/host-state", "a guest in the ready pool", {
    "a pooled guest starts with no network": swap("vmm/host.ts", "egress: NO_EGRESS", "egress: OPEN_EGRESS"),
    "a pooled guest gets its sandbox's": cut("vmm/host.ts", "await machine.setEgress(request.egress);"),
  }),
];
