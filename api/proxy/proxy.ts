import type { IncomingMessage, ServerResponse } from "node:http";
import { TLSSocket } from "node:tls";
import type { Logger } from "pino";
import { ENVD_PORT } from "../../vmm/index.ts";
import { messageOf, VmmError } from "../../vmm/sys/errors.ts";
import type { LocalTarget, PeerTarget, SandboxLocator } from "../sandboxes/routing.ts";
import { checkMayWake, checkPortIsPublic, checkTrafficToken, TRAFFIC_TOKEN_HEADER } from "./access.ts";
import { linkHeadersOf } from "./headers.ts";
import type { ProxyLimits } from "./limits.ts";
import { portNotOpen, Refusal, sandboxNotFound } from "./refusal.ts";
import { type Exchange, relay } from "./relay.ts";
import { type Destination, destinationOf, type Route, SANDBOX_ID_HEADER, SANDBOX_PORT_HEADER } from "./route.ts";
import { Upstreams } from "./upstream.ts";

/** Carries requests to the ports of sandboxes, on this node or on a peer. */
export class SandboxProxy {
  readonly #upstreams: Upstreams;

  constructor(
    private readonly locator: SandboxLocator,
    private readonly limits: ProxyLimits,
    private readonly log: Logger,
  ) {
    this.#upstreams = new Upstreams(limits);
  }

  /** Never rejects: every failure becomes an answer. */
  async handle(exchange: Exchange, route: Route): Promise<void> {
    const { request, response } = exchange;
    try {
      if (isEnvdPreflight(request, route)) return allowAnyOrigin(request, response);
      const to = await destinationOf(route, request.method!, this.locator);
      checkPortIsPublic(to);
      const target = await this.#locateAwake(request, to);
      if (request.socket.destroyed) return;
      await (target.kind === "local" ? this.#toGuest(exchange, to, target) : this.#toPeer(exchange, to, target));
    } catch (error) {
      if (error instanceof Refusal) return error.send(response);
      this.log.warn({ err: error }, "Cannot locate a sandbox");
      const cause = error instanceof VmmError ? `: ${error.message}` : "";
      new Refusal(503, `The sandbox cannot be reached just now${cause}`).send(response);
    }
  }

  close(): void {
    this.#upstreams.close();
  }

  async #locateAwake(request: IncomingMessage, to: Destination): Promise<LocalTarget | PeerTarget> {
    const linkHeaders = linkHeadersOf(request);
    let target = await this.locator.locate(to.sandboxId, { wake: false, linkHeaders });
    if (target?.kind === "sleeping") {
      checkMayWake(request, to, target);
      target = await this.locator.locate(to.sandboxId, { wake: true, linkHeaders });
    }
    if (!target || target.kind === "sleeping") throw sandboxNotFound(to.sandboxId);
    return target;
  }

  async #toGuest(exchange: Exchange, to: Destination, target: LocalTarget): Promise<void> {
    const { request } = exchange;
    const { sandboxId, port } = to;
    checkTrafficToken(request, to, target);
    if (target.gone.aborted) throw sandboxNotFound(sandboxId);
    const mask = port === ENVD_PORT ? undefined : target.maskRequestHost;
    const replacedHeaders = {
      ...forwardedProtocol(request),
      [TRAFFIC_TOKEN_HEADER]: undefined,
      ...mask && { "host": mask.replaceAll("${PORT}", String(port)), "x-forwarded-host": request.headers.host },
    };
    try {
      await relay(exchange, { upstream: this.#upstreams.ofGuest(target, port), port, replacedHeaders }, this.limits);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      if (target.gone.aborted) throw sandboxNotFound(sandboxId);
      if (error instanceof VmmError && error.code === "not_found") throw portNotOpen(sandboxId, port);
      throw new Refusal(502, `The sandbox's port ${port} gave no valid answer: ${causeOf(error)}`, { ...to });
    }
  }

  async #toPeer(exchange: Exchange, to: Destination, target: PeerTarget): Promise<void> {
    const url = new URL(target.url);
    const replacedHeaders = {
      ...forwardedProtocol(exchange.request),
      ...target.headers,
      [SANDBOX_ID_HEADER]: to.sandboxId,
      [SANDBOX_PORT_HEADER]: String(to.port),
    };
    const port = Number(url.port || (url.protocol === "https:" ? 443 : 80));
    try {
      await relay(exchange, { upstream: this.#upstreams.ofPeer(target), port, replacedHeaders }, this.limits);
    } catch (error) {
      throw new Refusal(502, `The node that runs the sandbox does not answer: ${causeOf(error)}`, { ...to });
    }
  }
}

/** A system error's message would show the host's inner addresses. */
function causeOf(error: unknown): string {
  const { name, code, syscall } = error as NodeJS.ErrnoException;
  if (name === "AbortError") return "connecting timed out";
  return syscall && code ? code : messageOf(error);
}

function forwardedProtocol({ socket }: IncomingMessage): Record<string, string> {
  return socket instanceof TLSSocket ? { "x-forwarded-proto": "https" } : {};
}

/** A browser's preflight carries no token, so it is answered here, where it need not wake anything. */
function isEnvdPreflight({ method, headers }: IncomingMessage, route: Route): boolean {
  if (method !== "OPTIONS" || headers["access-control-request-method"] === undefined) return false;
  return "signedQuery" in route || Number(route.port) === ENVD_PORT;
}

function allowAnyOrigin({ headers }: IncomingMessage, response: ServerResponse): void {
  response.writeHead(204, {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Methods": "*",
    "Access-Control-Allow-Headers": headers["access-control-request-headers"] ?? "*",
    "Access-Control-Max-Age": "7200",
  }).end();
}
