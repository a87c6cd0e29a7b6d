import { isIPv4, type Socket } from "node:net";
import { VmmError } from "../sys/errors.ts";
import { connectTcp } from "../sys/sockets.ts";
import type { DnsUpstream } from "./dns-upstream.ts";
import { deniesByDefault, type EgressRules, judgeAddress, judgeName, type Verdict } from "./egress-policy.ts";
import { type Endpoint, parseProxyAddress, throughHttpProxy, throughSocks } from "./proxies.ts";

const CONNECT_TIMEOUT_MS = 10_000;
const MAX_ADDRESSES_TRIED = 3;
const PROBE_AFTER_MS = 60_000;

export const BY_OPERATOR: Verdict = { allowed: false, rule: "operator" };

/** The host dials past the rules that hold a guest, so it must ask. */
export interface DialContext {
  dns: DnsUpstream;
  isForbidden(address: string): boolean;
  /** The operator's proxy for guests, unless this name or address is exempt from it. */
  proxyFor(host: string): URL | undefined;
}

/** Where a connection is to go, and whether it may. */
export interface Route extends Verdict {
  /** Tried in turn. A name is among them only if a proxy is to look it up. */
  hosts: string[];
}

/** Finds and opens a guest's connections under one policy. */
export class Dialer {
  readonly dns: DnsUpstream;

  constructor(readonly rules: EgressRules, private readonly context: DialContext) {
    this.dns = context.dns.through(rules.dnsServers.filter((address) => !context.isForbidden(address)));
  }

  /** Whether the operator's proxy takes this name, and so may know it when the host does not. */
  isProxied(name: string): boolean {
    return !this.rules.proxy && this.context.proxyFor(name) !== undefined;
  }

  routeToAddress(address: string): Route {
    return { ...this.context.isForbidden(address) ? BY_OPERATOR : judgeAddress(this.rules, address), hosts: [address] };
  }

  /** The name is looked up here, so a guest cannot attach it to an address of its choice. */
  async routeToName(name: string, signal: AbortSignal): Promise<Route> {
    const { rules, dns, context: { isForbidden } } = this;
    if (dns.hides(name)) return { ...BY_OPERATOR, hosts: [] };
    const byName = judgeName(rules, name);
    if (byName && rules.proxy) return { ...byName, hosts: [name] };
    const addresses = await dns.resolveIpv4(name, signal).catch(() => []);
    const isProxied = this.isProxied(name);
    if (addresses.length === 0) {
      // Behind a proxy, a host often cannot look up the internet's names.
      const verdict = byName ?? { allowed: !deniesByDefault(rules), rule: "default" };
      return { ...verdict, hosts: isProxied ? [name] : [] };
    }
    const routes = addresses.map((address) =>
      byName && !isForbidden(address) ? { ...byName, hosts: [address] } : this.routeToAddress(address)
    );
    const open = routes.filter(({ allowed }) => allowed).slice(0, MAX_ADDRESSES_TRIED);
    // A proxy may pick any of them.
    if (isProxied) return routes.find(({ allowed }) => !allowed) ?? { ...open[0], hosts: [name] };
    return open.length > 0 ? { ...open[0], hosts: open.flatMap(({ hosts }) => hosts) } : routes[0];
  }

  /** `site` is the name or address that the guest asked for. */
  connect(site: string, { hosts }: Route, port: number, left: AbortSignal): Promise<Socket> {
    const { rules: { proxy }, context } = this;
    const operatorProxy = context.proxyFor(site);
    return firstToAnswer(hosts, left, async (host, signal) => {
      if (proxy) return await throughSocks(await this.#toProxy(proxy.address, signal), proxy, { host, port }, signal);
      return await (operatorProxy
        ? throughHttpProxy(operatorProxy, { host, port }, signal)
        : connectTcp(host, port, signal));
    });
  }

  async #toProxy(address: string, left: AbortSignal): Promise<Socket> {
    const endpoint = parseProxyAddress(address);
    const addresses = await permittedAddresses(this.context, endpoint, left);
    return await firstToAnswer(addresses, left, (address, signal) => connectTcp(address, endpoint.port, signal));
  }
}

/** Of a server that a user names. It throws "invalid" if there are none. */
export async function permittedAddresses(
  { dns, isForbidden }: Pick<DialContext, "dns" | "isForbidden">,
  { host }: Pick<Endpoint, "host">,
  signal: AbortSignal,
): Promise<string[]> {
  const addresses = isIPv4(host) ? [host] : await dns.resolveIpv4(host, signal).catch(() => []);
  const permitted = addresses.filter((address) => !isForbidden(address)).slice(0, MAX_ADDRESSES_TRIED);
  if (permitted.length > 0) return permitted;
  throw new VmmError("invalid", `${host} ${addresses.length > 0 ? "is closed to sandboxes" : "does not resolve"}`);
}

async function firstToAnswer(
  hosts: string[],
  left: AbortSignal,
  open: (host: string, signal: AbortSignal) => Promise<Socket>,
): Promise<Socket> {
  let failure: unknown = new Error("The name does not resolve");
  for (const host of hosts) {
    try {
      const socket = await open(host, AbortSignal.any([left, AbortSignal.timeout(CONNECT_TIMEOUT_MS)]));
      return socket.setKeepAlive(true, PROBE_AFTER_MS);
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}
