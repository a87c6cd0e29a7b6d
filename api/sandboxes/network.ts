import { checkEgressPolicy, type EgressPolicy } from "../../vmm/index.ts";
import type { SandboxNetwork } from "../db/schema/index.ts";
import { invalid, refuseUnsupported } from "../errors.ts";

const HOST_MASK = /^([A-Za-z0-9._-]|\$\{PORT\}){1,253}(:(\d{1,5}|\$\{PORT\}))?$/;

export interface NetworkRequest extends Omit<SandboxNetwork, "allowInternetAccess" | "allowPublicTraffic"> {
  allowPublicTraffic?: boolean | null;
  egressProxy?: unknown;
  rules?: unknown;
  dnsServers?: unknown;
}

export function egressOf({ allowInternetAccess, allowOut = [], denyOut = [] }: SandboxNetwork): EgressPolicy {
  return { internet: allowInternetAccess !== false, allowOut, denyOut };
}

/** Checks what a client asks of a sandbox's network. */
export function parseNetwork(config: NetworkRequest = {}, allowInternetAccess?: boolean): SandboxNetwork {
  const { egressProxy, rules, dnsServers, allowPublicTraffic, ...rest } = config;
  refuseUnsupported({ "network.egressProxy": egressProxy, "network.rules": rules, "network.dnsServers": dnsServers });
  if (rest.maskRequestHost !== undefined && !HOST_MASK.test(rest.maskRequestHost)) {
    throw invalid("network.maskRequestHost must be a host name with an optional port, where ${PORT} may stand");
  }
  const network = { ...rest, allowInternetAccess, allowPublicTraffic: allowPublicTraffic ?? undefined };
  checkEgressPolicy(egressOf(network));
  return network;
}
