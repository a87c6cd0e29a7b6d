import * as fc from "fast-check";
import { test } from "vitest";
import { planAddresses } from "../../vmm/network/address-plan.ts";
import { parseEgressPolicy } from "../../vmm/network/egress-policy.ts";
import { formatAddress } from "../../vmm/network/ipv4.ts";
import { OPEN_EGRESS } from "../../vmm/network/network.ts";
import { parseOperatorPolicy } from "../../vmm/network/operator-policy.ts";
import { slotRuleset } from "../../vmm/network/rulesets.ts";
import { run } from "../../vmm/sys/run.ts";

const address = fc.integer({ min: 0, max: 2 ** 32 - 1 });
const cidr = fc.tuple(address, fc.nat(32)).map(([first, length]) => `${formatAddress(first)}/${length}`);

test("nftables takes the rules of any policy, however its ranges overlap", async () => {
  const plan = planAddresses("0123abcd", "198.19.0.0/16");
  const ranges = fc.array(cidr, { maxLength: 30, size: "max" });
  await fc.assert(
    fc.asyncProperty(ranges, ranges, async (allowOut, denyOut) => {
      const rules = parseEgressPolicy({ ...OPEN_EGRESS, allowOut: [...allowOut, "a.test"], denyOut });
      const input = slotRuleset(plan, [plan.range], parseOperatorPolicy({}), rules);
      await run(["unshare", "--net", "nft", "-f", "-"], { input });
    }),
    { seed: 6, numRuns: 30 },
  );
});
