/** What a client asks of a sandbox's network, and the policy that the host makes of it. */
import { X509Certificate } from "node:crypto";
import { type EgressPolicy, parseEgressPolicy, type SiteHeaders, type SocksProxy } from "../../vmm/index.ts";
import type { SandboxNetwork, SandboxRow } from "../db/schema/index.ts";
import { invalid } from "../errors.ts";

const HOST_MASK = /^([A-Za-z0-9._-]|\$\{PORT\}){1,253}(:(\d{1,5}|\$\{PORT\}))?$/;
const MAX_CREDENTIAL_BYTES = 255;
const MAX_TOKENS = 5;

type Nullable = "allowPublicTraffic" | "egressProxy" | "rules";

export type NetworkRequest =
  & Omit<SandboxNetwork, "allowInternetAccess" | "audiences" | Nullable>
  & { [Field in Nullable]?: SandboxNetwork[Field] | null };

export interface IamRequest {
  tokens?: Record<string, { audience: string }>;
}

export function egressOf(sandbox: Pick<SandboxRow, "id" | "teamId" | "templateId" | "network">): EgressPolicy {
  const { id: sandboxId, teamId, templateId, network } = sandbox;
  const sites = sitesOf(network);
  const owner = { teamId, sandboxId, templateId, ...network.audiences && { audiences: network.audiences } };
  return { ...reachOf(network), ...Object.keys(sites).length > 0 && { headerRules: { sites, owner } } };
}

/** For checks, before there is a sandbox. */
export function policyOf(network: SandboxNetwork): EgressPolicy {
  return egressOf({ id: "", teamId: "", templateId: "", network });
}

/** Checks all that can be checked without a look-up. */
export function parseNetwork(
  config: NetworkRequest = {},
  allowInternetAccess?: boolean,
  iam?: IamRequest | null,
): SandboxNetwork {
  if (config.maskRequestHost !== undefined && !HOST_MASK.test(config.maskRequestHost)) {
    throw invalid("network.maskRequestHost must be a host name with an optional port, where ${PORT} may stand");
  }
  const network = {
    ...config,
    allowInternetAccess,
    allowPublicTraffic: config.allowPublicTraffic ?? undefined,
    egressProxy: config.egressProxy ? checkProxy(config.egressProxy) : undefined,
    rules: config.rules ?? undefined,
    audiences: audiencesOf(iam ?? {}),
  };
  parseEgressPolicy(policyOf(network));
  return network;
}

/** What is accepted, but does not do what its author is likely to think. */
export function networkWarnings(network: SandboxNetwork): string[] {
  if (!network.allowOut?.length) return [];
  const { domains, denied } = parseEgressPolicy(reachOf(network));
  if (domains.length === 0 || denied.some(({ prefixLength }) => prefixLength === 0)) return [];
  return ["allowOut names a domain, but all other sites stay open too. To allow only it, put 0.0.0.0/0 in denyOut."];
}

/** The policy without its header rules. What was not asked for is absent, so that a plain one equals `OPEN_EGRESS`. */
function reachOf(network: SandboxNetwork): EgressPolicy {
  const { allowInternetAccess, allowOut = [], denyOut = [], egressProxy: proxy, dnsServers = [] } = network;
  const lists = { internet: allowInternetAccess !== false, allowOut, denyOut };
  return { ...lists, ...proxy && { proxy }, ...dnsServers.length > 0 && { dnsServers } };
}

function sitesOf({ rules = {} }: SandboxNetwork): SiteHeaders {
  return Object.fromEntries(Object.entries(rules).map(([site, [rule]]) => [site, rule?.transform?.headers ?? {}]));
}

function checkProxy(proxy: SocksProxy): SocksProxy {
  const { username = "", password = "", tls } = proxy;
  if (password && !username) throw invalid("network.egressProxy has a password but no username");
  if ([username, password].some((text) => new TextEncoder().encode(text).length > MAX_CREDENTIAL_BYTES)) {
    throw invalid(`network.egressProxy's username and password are at most ${MAX_CREDENTIAL_BYTES} bytes each`);
  }
  if (tls && !tls.enabled && (tls.serverName || tls.caCert)) {
    throw invalid("network.egressProxy.tls has options, but is not enabled");
  }
  try {
    if (tls?.caCert) new X509Certificate(tls.caCert);
  } catch {
    throw invalid("network.egressProxy.tls.caCert is not a PEM certificate");
  }
  return proxy;
}

function audiencesOf({ tokens = {} }: IamRequest): Record<string, string> | undefined {
  const audiences = Object.entries(tokens).map(([name, { audience }]) => [name, audience]);
  if (audiences.length > MAX_TOKENS) throw invalid(`iam has more than ${MAX_TOKENS} tokens`);
  if (audiences.some(([name]) => !/^[^${}]{1,128}$/.test(name))) {
    throw invalid("The name of a token in iam has 1 to 128 characters, and no $, { or }");
  }
  return audiences.length > 0 ? Object.fromEntries(audiences) : undefined;
}
