import type { Schemas } from "../../openapi/client.ts";
import { checkEgressPolicy } from "../../vmm/network/egress-policy.ts";
import type { EgressPolicy } from "../../vmm/network/network.ts";
import type { SandboxNetwork } from "../db/schema/index.ts";
import { ApiError, refuseUnsupported } from "../errors.ts";

const HOST_MASK = /^([A-Za-z0-9._-]|\$\{PORT\}){1,253}(:(\d{1,5}|\$\{PORT\}))?$/;

export function egressOf({ allowInternetAccess, allowOut = [], denyOut = [] }: SandboxNetwork): EgressPolicy {
  return { internet: allowInternetAccess !== false, allowOut, denyOut };
}

/** Checks what a client asks of a sandbox's network. */
export function parseNetwork(
  config: Schemas["SandboxNetworkConfig"] = {},
  allowInternetAccess?: boolean,
): SandboxNetwork {
  const { egressProxy, rules, dnsServers, allowPublicTraffic, ...rest } = config;
  refuseUnsupported({ "network.egressProxy": egressProxy, "network.rules": rules, "network.dnsServers": dnsServers });
  if (rest.maskRequestHost !== undefined && !HOST_MASK.test(rest.maskRequestHost)) {
    throw new ApiError(
      400,
      "network.maskRequestHost must be a host name with an optional port, where ${PORT} may stand",
    );
  }
  const network = { ...rest, allowInternetAccess, allowPublicTraffic: allowPublicTraffic ?? undefined };
  checkEgressPolicy(egressOf(network));
  return network;
}
