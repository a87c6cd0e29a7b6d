import type { IncomingHttpHeaders } from "node:http";
import type { TLSSocket } from "node:tls";
import type { FilledHeader } from "./header-values.ts";

/** The other end of one intercepted connection. */
export interface Site {
  /** In lower case. The guest asked for it in its handshake, and the site's certificate must have it. */
  name: string;
  /** A new connection, once the site has proved its name. */
  connect(protocol: "http/1.1" | "h2"): Promise<TLSSocket>;
  /** What the rule in force makes of a request with these headers. */
  fill(sent: IncomingHttpHeaders): Promise<FilledHeader[]>;
}

export interface Refusal {
  status: number;
  reason: string;
}

/** A request gets the rule's values only if it cannot take them anywhere else. `hosts` are all that it names. */
export function refusalOf(site: Site, method: string, target: string, hosts: string[]): Refusal | undefined {
  if (method === "TRACE" || method === "CONNECT") return { status: 405, reason: `${method} is not passed on` };
  // A whole URL there would overrule `Host`.
  if (!target.startsWith("/")) return { status: 400, reason: "The request's target must be a path" };
  const isOwn = (host: string): boolean => host.toLowerCase().replace(/\.?(:443)?$/, "") === site.name;
  if (hosts.length > 0 && hosts.every(isOwn)) return undefined;
  return { status: 421, reason: `This connection leads only to ${site.name}` };
}

export function unreachable({ name }: Site, error: Error): Refusal {
  return { status: 502, reason: `Cannot reach ${name}: ${error.message}` };
}
