/** What a sandbox's own network policy keeps in. */
import { caughtBy, cut, never, swap } from "../guard.ts";

const GATE = "vmm/network/egress-gate.ts";
const DIALER = "vmm/network/dialer.ts";
const MACHINES = "vmm/machines/machines.ts";

export default [
  caughtBy("network/policy", "by address ... internet", {
    "no internet denies every address": swap(
      "vmm/network/egress-policy.ts",
      "internet ? [] : [EVERY_ADDRESS]",
      "[]",
    ),
  }),
  caughtBy("network/policy", "without the internet nothing leaves", {
    "queries carry nothing out": never("vmm/network/guest-resolver.ts", "!verdict.allowed"),
  }),
  caughtBy("network/policy", "an allowed name opens neither its address nor its neighbours", {
    "the gate passes only allowed names": never(GATE, "!allowed"),
  }),
  caughtBy("network/policy", "an allowed name leads to no private address", {
    "an allowed name leads to no denied address": cut(DIALER, " && !isForbidden(address)"),
  }),
  caughtBy("network/header-rules", "goes to no other host on the same connection", {
    "a value goes to no other Host": swap("vmm/interception/site.ts", "hosts.every(isOwn)", "true"),
  }),
  caughtBy("network/header-rules", "a site that cannot prove its name", {
    "a site's certificate is checked": swap(
      "vmm/sys/sockets.ts",
      "rejectUnauthorized: true",
      "rejectUnauthorized: false",
    ),
  }),
  caughtBy("secrets/sandboxes", "another team's secret", {
    "a rule is filled from its own team's secrets": cut("api/secrets/secrets.ts", "eq(secrets.teamId, owner.teamId), "),
  }),
  caughtBy("network/sandbox-policy", "is closed before the guest's first instruction", {
    "it precedes the first instruction": [
      swap(MACHINES, "runner.setPolicy(id, egress)", "false"),
      swap(MACHINES, "endPhase(\"handshake\");", "await machine.jail.runner.setPolicy(machine.id, request.egress);"),
    ],
  }),
  caughtBy("api/host-state", "a policy is in the rules", {
    "it follows a pause": swap("api/sandboxes/resume.ts", "egressOf(row)", "egressOf({ ...row, network: {} })"),
    "it follows a fork": swap("api/sandboxes/snapshot.ts", "snapshotId, network },", "snapshotId, network: {} },"),
  }),
  caughtBy("api/host-state", "a guest in the ready pool", {
    "a pooled guest gets its sandbox's": cut("vmm/host.ts", "await machine.setEgress(request.egress);"),
  }),
];
