import type { IncomingMessage } from "node:http";
import { ENVD_PORT } from "../../envd/wire.ts";
import { AGENTENV_ID_HEADER, AGENTENV_PORT_HEADER, withoutProxyPrefix } from "./agentenv.ts";
import { Refusal } from "./refusal.ts";

export const SANDBOX_ID_HEADER = "e2b-sandbox-id";
export const SANDBOX_PORT_HEADER = "e2b-sandbox-port";

export interface Destination {
  sandboxId: string;
  port: number;
}

/** How a request names its sandbox: outright, as yet unchecked, or only by the signature in its query. */
export type Route = NamedRoute | { signedQuery: URLSearchParams };

interface NamedRoute {
  sandboxId: string;
  port: string;
  /** It came to the API's own origin. */
  isByHeader?: boolean;
  /** Set for a request in AgentENV's form: what the guest is asked for. */
  agentEnvPath?: string;
}

/** Outside our own domain, a shorter label such as `2-api` is more likely the server's own name than a sandbox's. */
const MIN_FOREIGN_ID_LENGTH = 12;

/** Undefined for a request that is not for a sandbox. `domainName` has no port. */
export function routeOf(request: IncomingMessage, domainName: string, hasAgentEnvDefaults = false): Route | undefined {
  const { host = "", [SANDBOX_ID_HEADER]: id, [SANDBOX_PORT_HEADER]: port } = request.headers;
  // The host name comes first: a page of one sandbox must not speak for another's origin.
  const named = /^(\d+)-([a-z0-9]+)\.([^:]+?)\.?(?::\d+)?$/.exec(host.toLowerCase());
  if (named && (named[3] === domainName || named[2].length >= MIN_FOREIGN_ID_LENGTH)) {
    return { sandboxId: named[2], port: named[1] };
  }
  const [theirId, theirPort] = [request.headers[AGENTENV_ID_HEADER], request.headers[AGENTENV_PORT_HEADER]];
  const unprefixed = withoutProxyPrefix(request.url ?? "");
  // A server in a guest may have a /proxy of its own, which E2B's headers have always reached. envd has none.
  const isPrefixed = unprefixed !== undefined
    && (hasAgentEnvDefaults || id === undefined || Number(port) === ENVD_PORT);
  if (theirId !== undefined || isPrefixed) {
    const sandboxId = String(theirId ?? id ?? "");
    return {
      sandboxId,
      port: String(theirPort ?? port ?? ""),
      agentEnvPath: unprefixed ?? request.url,
      isByHeader: true,
    };
  }
  if (id !== undefined) return { sandboxId: String(id), port: String(port ?? ENVD_PORT), isByHeader: true };
  const signedQuery = signedQueryOf(request);
  return signedQuery && { signedQuery };
}

export function signedQueryOf({ url = "" }: IncomingMessage): URLSearchParams | undefined {
  if (!url.startsWith("/files?")) return undefined;
  const query = new URLSearchParams(url.slice("/files".length));
  return query.has("signature") ? query : undefined;
}

export function destinationOf(route: { sandboxId: string; port: string }): Destination {
  if (!/^[\w-]{1,64}$/.test(route.sandboxId)) throw new Refusal(400, "The sandbox id is malformed");
  const port = /^\d{1,5}$/.test(route.port) ? Number(route.port) : 0;
  if (port < 1 || port > 65535) throw new Refusal(400, "The sandbox port must be a number from 1 to 65535");
  return { sandboxId: route.sandboxId, port };
}
