/** Connections through the two kinds of proxy: a sandbox's own, and the operator's. */
import { once } from "node:events";
import { request } from "node:http";
import { isIPv6, type Socket } from "node:net";
import { SocksClient } from "socks";
import { VmmError } from "../sys/errors.ts";
import { connectTcp, destroyingOnFailure, startTls } from "../sys/sockets.ts";

/** A SOCKS5 server, as a user names it. */
export interface SocksProxy {
  /** `host:port`. */
  address: string;
  username?: string;
  password?: string;
  tls?: { enabled: boolean; serverName?: string; caCert?: string } | null;
}

export interface Endpoint {
  /** A name or an address. */
  host: string;
  port: number;
}

export function parseProxyAddress(address: string): Endpoint {
  const [, host, port] = /^([\w.-]{1,253}):(\d{1,5})$/.exec(address) ?? [];
  if (Number(port) >= 1 && Number(port) <= 65535) return { host: host.toLowerCase(), port: Number(port) };
  throw new VmmError("invalid", "The egress proxy's address must be a name or an IPv4 address, a colon and a port");
}

/** `toProxy` is a new connection to it. */
export async function throughSocks(
  toProxy: Socket,
  { address, username: userId, password, tls }: SocksProxy,
  destination: Endpoint,
  signal: AbortSignal,
): Promise<Socket> {
  const { host, port } = parseProxyAddress(address);
  const abort = (): void => void toProxy.destroy();
  signal.addEventListener("abort", abort);
  try {
    const socket = tls?.enabled ? await startTls(toProxy, tls.serverName ?? host, signal, { ca: tls.caCert }) : toProxy;
    const proxy = { type: 5, host, port, userId, password } as const;
    const options = { command: "connect", proxy, destination, existing_socket: socket } as const;
    await destroyingOnFailure(toProxy, SocksClient.createConnection(options));
    // The library sets it flowing on the next turn, whether or not anyone reads by then.
    await new Promise(setImmediate);
    return socket.pause();
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

/** Asks an HTTP proxy for a tunnel. Its URL may have a user and a password. */
export async function throughHttpProxy(proxy: URL, { host, port }: Endpoint, signal: AbortSignal): Promise<Socket> {
  const [isTls, hostname] = [proxy.protocol === "https:", proxy.hostname.replace(/^\[|\]$/g, "")];
  const plain = await connectTcp(hostname, Number(proxy.port) || (isTls ? 443 : 80), signal);
  const toProxy = isTls ? await startTls(plain, hostname, signal) : plain;
  const path = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString("base64");
  const headers = { host: path, ...proxy.username && { "proxy-authorization": `Basic ${login}` } };
  const call = request({ method: "CONNECT", path, headers, createConnection: () => toProxy }).on("error", () => {});
  const answered = once(call.end(), "connect", { signal });
  await destroyingOnFailure(toProxy, answered);
  const [{ statusCode }, , head] = await answered;
  if (statusCode === 200) {
    if (head.length > 0) toProxy.unshift(head);
    return toProxy;
  }
  toProxy.destroy();
  throw new VmmError("unavailable", `The host's proxy answered ${statusCode} for ${path}`);
}
