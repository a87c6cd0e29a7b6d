import { isIPv4 } from "node:net";
import type { TlsFiles } from "../api/proxy/certificate.ts";
import { isAddressDenied, type NetworkOptions, parseOperatorPolicy } from "../vmm/index.ts";
import { CliError } from "./errors.ts";
import type { Settings } from "./settings.ts";

export function tlsFilesOf({ tlsCert, tlsKey }: Settings): TlsFiles | undefined {
  if (tlsCert && tlsKey) return { certFile: tlsCert, keyFile: tlsKey };
  if (tlsCert || tlsKey) throw new CliError("TLS needs both BROOD_TLS_CERT and BROOD_TLS_KEY");
  return undefined;
}

/** How this machine reaches the listener. */
export function listenerUrl({ listen, tlsCert }: Settings, port: number): string {
  const hostname = ["0.0.0.0", "::"].includes(listen.hostname) ? "127.0.0.1" : listen.hostname;
  return `${tlsCert ? "https" : "http"}://${hostname.includes(":") ? `[${hostname}]` : hostname}:${port}`;
}

/** With TLS and a domain, the SDKs find a sandbox by its host name. Otherwise they must be told where to go. */
export function clientUrls(settings: Settings, port: number): Record<string, string> {
  if (settings.tlsCert && settings.domain) return { E2B_API_URL: `https://api.${settings.domain}` };
  const url = listenerUrl(settings, port);
  return { E2B_API_URL: url, E2B_SANDBOX_URL: url, E2B_VOLUME_API_URL: url };
}

/** What identity tokens name as their issuer. A site reads the keys from there. */
export function issuerOf(settings: Settings, port: number): string {
  const byDomain = settings.domain && `https://api.${settings.domain}`;
  return (settings.issuerUrl ?? byDomain ?? listenerUrl(settings, port)).replace(/\/+$/, "");
}

export function networkOptionsOf(settings: Settings): Omit<NetworkOptions, "instanceId" | "credentials" | "log"> {
  const { sandboxCidr: cidr, allowedRanges, deniedRanges, dnsServers, hiddenDomains, guestProxy: url } = settings;
  const guestProxy = url ? { url, except: settings.guestNoProxy } : undefined;
  return { cidr, allowedRanges, deniedRanges, dnsServers, hiddenDomains, guestProxy };
}

/** Kubernetes tells each pod the address of its API, which lies in the range of the cluster's Services. */
export function areServicesReachable(apiAddress = "", settings: Settings): boolean {
  return isIPv4(apiAddress) && !isAddressDenied(parseOperatorPolicy(settings), apiAddress);
}
