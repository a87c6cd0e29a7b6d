import { type EgressPolicy, parseEgressPolicy } from "../../vmm/index.ts";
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
  parseEgressPolicy(egressOf(network));
  return network;
}

/** What is accepted, but does not do what its author is likely to think. */
export function networkWarnings(network: SandboxNetwork): string[] {
  if (!network.allowOut?.length) return [];
  const { domains, denied } = parseEgressPolicy(egressOf(network));
  if (domains.length === 0 || denied.some(({ prefixLength }) => prefixLength === 0)) return [];
  return ["allowOut names a domain, but all other sites stay open too. To allow only it, put 0.0.0.0/0 in denyOut."];
}
