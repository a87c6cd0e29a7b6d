/** One proxy thread's HTTP server, which sorts requests into the API's and the sandboxes'. */
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerOptions, ServerResponse } from "node:http";
import { createServer as createTlsServer, type Server as TlsServer } from "node:https";
import type { Socket } from "node:net";
import { patchTlsSocket } from "../../vmm/sys/tls-workarounds.ts";
import type { ApiClient } from "./api-client.ts";
import type { ApiThreadCalls, KeyPair, ThreadSettings } from "./messages.ts";
import type { SandboxProxy } from "./proxy.ts";
import { Refusal } from "./refusal.ts";
import type { Exchange } from "./relay.ts";
import { routeOf } from "./route.ts";
import { isVolumeLink, joinVolume } from "./volume-link.ts";

/** Longer than clients and load balancers keep an idle connection, so that our close never crosses their request. */
const KEEP_ALIVE_MS = 620_000;

export interface HttpServer {
  server: Server;
  /** Until this is called, every request is answered with 503. */
  serve(domainName: string): void;
  renew(keyPair: KeyPair): void;
  close(): Promise<void>;
}

export function createHttpServer(
  { limits, keyPair, hasAgentEnvDefaults }: ThreadSettings,
  api: ApiClient,
  proxy: SandboxProxy,
  findVolume: ApiThreadCalls["volumeSocket"],
  logError: (error: unknown, message: string) => void,
): HttpServer {
  let domainName: string | undefined;

  async function dispatch(exchange: Exchange): Promise<void> {
    const { request, response } = exchange;
    try {
      if (domainName === undefined) throw new Refusal(503, "Brood is starting");
      const route = routeOf(request, domainName, hasAgentEnvDefaults);
      if (!route && exchange.upgradeHead) return await joinVolume(exchange, findVolume);
      await (route ? proxy.handle(exchange, route) : api.answer(request, response));
    } catch (error) {
      if (!(error instanceof Refusal)) logError(error, "A request failed");
      (error instanceof Refusal ? error : new Refusal(500, "Internal error")).send(response);
    }
  }

  const options: ServerOptions = {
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
      request.headers.upgrade !== "h2c" && domainName !== undefined
      && (routeOf(request, domainName) !== undefined || isVolumeLink(request)),
  };
  const server: Server = keyPair
    ? createTlsServer({ ...options, ...keyPair }).prependListener("secureConnection", patchTlsSocket)
    : createServer(options);
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  server.on("request", (request, response) => dispatch({ request, response }));
  server.on(
    "upgrade",
    (request, _, upgradeHead) => dispatch({ request, response: lastResponse(request), upgradeHead }),
  );

  return {
    server,
    serve: (name) => void (domainName = name),
    renew: (renewed) => (server as TlsServer).setSecureContext(renewed),
    async close() {
      const stopped = once(server.close(), "close");
      for (const socket of sockets) socket.destroy();
      await stopped;
    },
  };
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
