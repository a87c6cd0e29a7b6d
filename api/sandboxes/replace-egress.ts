import type { SandboxNetwork } from "../db/schema/index.ts";
import type { Context, Live } from "./context.ts";
import { egressOf, networkWarnings } from "./network.ts";

/** Returns warnings. What `wanted` leaves out of the outbound policy is cleared. */
export async function replaceEgress({ rows }: Context, live: Live, wanted: SandboxNetwork): Promise<string[]> {
  const { allowInternetAccess, allowOut, denyOut, rules, egressProxy, dnsServers } = wanted;
  const network = { ...live.row.network, allowInternetAccess, allowOut, denyOut, rules, egressProxy, dnsServers };
  const warnings = networkWarnings(network);
  // The database first: if the rules then fail to load, the next transition tries them again.
  const row = await rows.commit(
    live.row,
    { network },
    {
      type: "updated",
      message: "Network rules replaced",
      warnings,
      data: { network_egress: { allow_out: allowOut, deny_out: denyOut } },
    },
  );
  await live.machine?.setEgress(egressOf(row));
  const isTrusted = await live.machine?.trustAuthority() ?? true;
  return isTrusted ? warnings : [...warnings, "The guest did not take the certificate that its header rules need."];
}
