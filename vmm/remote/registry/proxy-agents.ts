import http from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { getProxyForUrl } from "proxy-from-env";
import { throughHttpProxy } from "../../network/proxies.ts";
import { startTls } from "../../sys/sockets.ts";

const CONNECT_TIMEOUT_MS = 15_000;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

/** What `HTTPS_PROXY` and `NO_PROXY` say of this URL. Plain HTTP leads only to the operator's own registries. */
export function hostProxyFor(url: URL): URL | undefined {
  const proxy = url.protocol === "https:" && !LOOPBACK.test(url.hostname) && getProxyForUrl(url.href);
  return proxy ? new URL(proxy) : undefined;
}

/** For HTTPS through a proxy. */
export function tunnellingAgent(proxy: URL): http.Agent {
  const agent = new https.Agent({ keepAlive: true });
  agent.createConnection = ({ host, port }, done): undefined => {
    const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
    throughHttpProxy(proxy, { host: host!, port: Number(port) }, signal)
      .then((tunnel) => startTls(tunnel, host!, signal))
      .then((socket) => done!(null, socket), (error) => done!(error, undefined as unknown as Socket));
  };
  return agent;
}
