/** What no guest reaches or takes, whatever its policy. */
import { caughtBy, cut, swap } from "../guard.ts";

const RULES = "vmm/network/rulesets.ts";

export default [
  caughtBy("network/isolation", "the host's rules ... the host, another sandbox and the denied ranges", {
    "the host's rules close its services": swap(RULES, "\"accept\")}\n    goto refuse", "\"accept\")}"),
    "the host's rules close other sandboxes": cut(RULES, "oifname ${slots} goto refuse"),
    "the host's rules close the denied ranges": swap(RULES, "\"ip daddr\", operator.denied", "\"ip daddr\", []"),
  }),
  caughtBy("network/isolation", "the slot's rules ... the host, another sandbox and the denied ranges", {
    "the slot's rules close the denied ranges": swap(RULES, "destination, operator.denied", "destination, []"),
  }),
  caughtBy("network/isolation", "the default deny list is in both rule sets", {
    "link-local addresses are denied by default": cut("vmm/network/operator-policy.ts", "\"169.254.0.0/16\","),
  }),
  caughtBy("network/isolation", "can neither forge its source nor send IP options", {
    "forged sources are dropped": cut(RULES, "iifname ${TAP_NAME} ip saddr != ${GUEST_LINK.address} drop"),
  }),
  caughtBy("network/isolation", "only the server reaches a guest", {
    "other users of the host reach no guest": swap(RULES, "${serverUid} goto refuse", "${serverUid} accept"),
  }),
  caughtBy("network/isolation", "the hypervisor's own process has no network", {
    "the hypervisor has no network": swap(RULES, "ct state new drop", "ct state new accept"),
  }),
  caughtBy("api/host-state", "a VM runs within limits", {
    "a VM's memory is limited": cut(
      "vmm/jails/cgroup.ts",
      "this.#write(\"memory\", [\"memory.limit_in_bytes\", \"memory.max\"], memoryBytes);",
    ),
  }),
];
