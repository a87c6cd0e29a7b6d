/** What a sandbox's own network policy keeps in. */
import { caughtBy, cut, never, swap } from "../guard.ts";

const GATE = "vmm/network/name-gate.ts";
const MACHINES = "vmm/machines/machines.ts";

export default [
  caughtBy("network/policy", "by address ... internet", {
    "no internet denies every address": swap(
      "vmm/network/egress-policy.ts",
      "policy.internet ? [] : [EVERY_ADDRESS]",
      "[]",
    ),
  }),
  caughtBy("network/policy", "without the internet nothing leaves", {
    "queries carry nothing out": never("vmm/network/guest-resolver.ts", "!mayResolve(question.name)"),
  }),
  caughtBy("network/policy", "an allowed name opens neither its address nor its neighbours", {
    "the gate passes only allowed names": [
      never(GATE, "!allowsName(this.#rules, name)"),
      cut(GATE, "this.setRules(this.#rules);"),
    ],
  }),
  caughtBy("network/policy", "an allowed name leads to no private address", {
    "an allowed name leads to no denied address": cut(GATE, "if (isForbidden(address)) continue;"),
  }),
  caughtBy("network/sandbox-policy", "is closed before the guest's first instruction", {
    "it precedes the first instruction": [
      swap(MACHINES, "runner.setPolicy(id, egress)", "false"),
      swap(MACHINES, "endPhase(\"handshake\");", "await machine.jail.runner.setPolicy(machine.id, request.egress);"),
    ],
  }),
  caughtBy("api/host-state", "a policy is in the rules", {
    "it follows a pause": swap("api/sandboxes/resume.ts", "egressOf(row.network)", "egressOf({})"),
    "it follows a fork": swap("api/sandboxes/snapshot.ts", "...inherited,", "...inherited, network: {},"),
  }),
  caughtBy("api/host-state", "a guest in the ready pool", {
    "a pooled guest gets its sandbox's": cut("vmm/host.ts", "await machine.setEgress(request.egress);"),
  }),
];
