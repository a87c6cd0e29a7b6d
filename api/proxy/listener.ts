import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerOptions, ServerResponse } from "node:http";
import { createServer as createTlsServer, type Server as TlsServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import type { Logger } from "pino";
import { messageOf } from "../../vmm/sys/errors.ts";
import { patchTlsSocket } from "../../vmm/sys/tls-workarounds.ts";
import type { SandboxLocator } from "../sandboxes/routing.ts";
import { coversSandboxHosts, readCertificate, type TlsFiles, watchCertificate } from "./certificate.ts";
import { PROXY_LIMITS, type ProxyLimits } from "./limits.ts";
import { type FetchHandler, type NodeHandler, toNodeHandler } from "./node-adapter.ts";
import { SandboxProxy } from "./proxy.ts";
import { Refusal } from "./refusal.ts";
import type { Exchange } from "./relay.ts";
import { routeOf } from "./route.ts";

export interface ListenOptions {
  hostname: string;
  /** 0 picks a free one. */
  port: number;
  tls?: TlsFiles;
  limits?: Partial<ProxyLimits>;
  log: Logger;
}

export interface Handlers {
  /** The API. */
  fetch: FetchHandler;
  locator: SandboxLocator;
  /** As clients are told it: sandboxes are `<port>-<id>.<domain>`. May end in a port. */
  domain: string;
}

export interface Listener {
  readonly port: number;
  /** Until this is called, every request is answered with 503. */
  serve(handlers: Handlers): void;
  /** Stops listening and breaks every connection. Idempotent. */
  close(): Promise<void>;
}

/** Longer than clients and load balancers keep an idle connection, so that our close never crosses their request. */
const KEEP_ALIVE_MS = 620_000;
const BACKLOG = 4096;

/** Opens the server's one port, which carries both the API and the traffic of sandboxes. */
export async function listen(options: ListenOptions): Promise<Listener> {
  const { log } = options;
  const limits = { ...PROXY_LIMITS, ...options.limits };
  const certificate = options.tls && await readCertificate(options.tls);
  let serving: { api: NodeHandler; proxy: SandboxProxy; domainName: string } | undefined;

  async function dispatch(exchange: Exchange): Promise<void> {
    const { request, response } = exchange;
    try {
      if (!serving) throw new Refusal(503, "Brood is starting");
      const route = routeOf(request, serving.domainName);
      await (route ? serving.proxy.handle(exchange, route) : serving.api(request, response));
    } catch (error) {
      if (!(error instanceof Refusal)) log.error({ err: error }, "A request failed");
      (error instanceof Refusal ? error : new Refusal(500, "Internal error")).send(response);
    }
  }

  const serverOptions: ServerOptions = {
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: 60_000,
    keepAliveTimeout: KEEP_ALIVE_MS,
    maxHeaderSize: limits.headerBytes,
    // A request's body may be a stream that lasts as long as its command.
    requestTimeout: 0,
    headersTimeout: 60_000,
    // Some clients offer h2c with every request, and expect a plain answer from a server that lacks it.
    shouldUpgradeCallback: (request) =>
      request.headers.upgrade !== "h2c" && serving !== undefined && routeOf(request, serving.domainName) !== undefined,
  };
  const server: Server = certificate
    ? createTlsServer({ ...serverOptions, cert: certificate.cert, key: certificate.key })
      .prependListener("secureConnection", patchTlsSocket)
    : createServer(serverOptions);
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  server.on("request", (request, response) => dispatch({ request, response }));
  server.on(
    "upgrade",
    (request, _, upgradeHead) => dispatch({ request, response: lastResponse(request), upgradeHead }),
  );
  await bind(server, options);
  server.on("error", (error) => log.error({ err: error }, "Cannot accept a connection"));
  const renewals = certificate
    && watchCertificate(options.tls!, certificate, log, (renewed) => (server as TlsServer).setSecureContext(renewed));

  async function close(): Promise<void> {
    const stopped = once(server.close(), "close");
    serving?.proxy.close();
    for (const socket of sockets) socket.destroy();
    await Promise.all([stopped, renewals?.[Symbol.asyncDispose]()]);
  }

  let closed: Promise<void> | undefined;
  return {
    port: (server.address() as AddressInfo).port,
    serve({ fetch, locator, domain }) {
      const domainName = domain.replace(/:\d+$/, "").toLowerCase();
      if (certificate && !coversSandboxHosts(certificate, domainName)) {
        log.warn(`The TLS certificate does not cover *.${domainName}, so clients will refuse the sandboxes' hosts`);
      }
      serving = { api: toNodeHandler(fetch), proxy: new SandboxProxy(locator, limits, log), domainName };
    },
    close: () => closed ??= close(),
  };
}

async function bind(server: Server, { hostname, port }: ListenOptions): Promise<void> {
  try {
    await once(server.listen({ host: hostname, port, backlog: BACKLOG }), "listening");
  } catch (cause) {
    const reasons: Record<string, string> = {
      EADDRINUSE: "the port is already in use. Stop what listens there, or choose another with BROOD_LISTEN",
      EADDRNOTAVAIL: "this host has no such address",
    };
    const reason = reasons[(cause as NodeJS.ErrnoException).code ?? ""] ?? messageOf(cause);
    throw new Error(`Cannot listen on ${hostname}:${port}: ${reason}`, { cause });
  }
}

/** Node hands over the bare connection of a request that asks to upgrade. This answers on it, then closes it. */
function lastResponse(request: IncomingMessage): ServerResponse {
  const { socket } = request;
  const response = new ServerResponse(request);
  response.shouldKeepAlive = false;
  response.assignSocket(socket);
  response.once("finish", () => socket.destroySoon());
  socket.once("end", () => response.statusCode === 101 || socket.destroy());
  socket.on("error", () => {}).on("drain", () => response.emit("drain"));
  return response;
}
