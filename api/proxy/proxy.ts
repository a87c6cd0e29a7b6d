import type { IncomingMessage, ServerResponse } from "node:http";
import { TLSSocket } from "node:tls";
import { ENVD_PORT } from "../../envd/wire.ts";
import { messageOf, VmmError } from "../../vmm/sys/errors.ts";
import { checkMayWake, checkPortIsPublic, checkTrafficToken, TRAFFIC_TOKEN_HEADER } from "./access.ts";
import {
  AGENTENV_ID_HEADER,
  AGENTENV_PORT_HEADER,
  asAgentEnvRefusal,
  checkHealthToken,
  withheldHeaders,
} from "./agentenv.ts";
import { endToEndHeaders, linkHeadersOf } from "./headers.ts";
import { LifeCounts } from "./life-counts.ts";
import type { ProxyLimits } from "./limits.ts";
import type { ApiThreadCalls, Found, GuestTarget, NodeTarget } from "./messages.ts";
import { confinedHeaders, variedHeaders } from "./own-origin.ts";
import { portNotOpen, Refusal, sandboxNotFound } from "./refusal.ts";
import { type Exchange, type Hop, relay } from "./relay.ts";
import { type Destination, destinationOf, type Route, SANDBOX_ID_HEADER, SANDBOX_PORT_HEADER } from "./route.ts";
import { Upstreams } from "./upstream.ts";

/** How a request is passed on, by the way in which it named its sandbox. */
interface Form extends Pick<Hop, "answerHeaders"> {
  agentEnvPath?: string;
}

/** Carries requests to the ports of sandboxes, on this node or on a peer. */
export class SandboxProxy {
  readonly upstreams: Upstreams;

  constructor(
    private readonly locator: Pick<ApiThreadCalls, "locate" | "findSigner" | "isPaused" | "isApiKey">,
    private readonly limits: ProxyLimits,
  ) {
    this.upstreams = new Upstreams(limits);
  }

  /** Rejects with a `Refusal`, which may be after the response has begun. */
  async handle(exchange: Exchange, route: Route): Promise<void> {
    const { request, response } = exchange;
    if (isEnvdPreflight(request, route)) return allowAnyOrigin(request, response);
    const isSigned = "signedQuery" in route;
    const to = isSigned ? await this.#signerOf(request, route.signedQuery) : destinationOf(route);
    checkPortIsPublic(to);
    const agentEnvPath = isSigned ? undefined : route.agentEnvPath;
    const form = {
      answerHeaders: isSigned ? confinedHeaders : route.isByHeader ? variedHeaders : endToEndHeaders,
      agentEnvPath,
    };
    try {
      const target = await this.#locateAwake(request, to);
      if (request.socket.destroyed) return;
      await (target.kind === "local"
        ? this.#toGuest(exchange, to, target, form)
        : this.#toPeer(exchange, to, target, form));
    } catch (error) {
      if (!agentEnvPath || !(error instanceof Refusal)) throw error;
      throw asAgentEnvRefusal(error, error.kind === "not_found" && await this.locator.isPaused(to.sandboxId));
    }
  }

  async #signerOf({ method }: IncomingMessage, query: URLSearchParams): Promise<Destination> {
    const sandboxId = foundIn(await this.locator.findSigner(method!, String(query)));
    if (!sandboxId) throw new Refusal(401, "invalid signature: it matches no running sandbox");
    return { sandboxId, port: ENVD_PORT };
  }

  async #locateAwake(request: IncomingMessage, to: Destination): Promise<GuestTarget | NodeTarget> {
    const linkHeaders = linkHeadersOf(request);
    let target = foundIn(await this.locator.locate(to.sandboxId, { wake: false, linkHeaders }));
    if (target?.kind === "sleeping") {
      checkMayWake(request, to, target);
      target = foundIn(await this.locator.locate(to.sandboxId, { wake: true, linkHeaders }));
    }
    if (!target || target.kind === "sleeping") throw sandboxNotFound(to.sandboxId);
    return target;
  }

  async #toGuest(
    exchange: Exchange,
    to: Destination,
    target: GuestTarget,
    { answerHeaders, agentEnvPath }: Form,
  ): Promise<void> {
    const { request } = exchange;
    const { sandboxId, port } = to;
    checkTrafficToken(request, to, target);
    if (agentEnvPath) checkHealthToken(request, agentEnvPath, port, target);
    const key = agentEnvPath && request.headers["x-api-key"];
    const mask = port === ENVD_PORT ? undefined : target.maskRequestHost;
    const replacedHeaders = {
      ...forwardedProtocol(request),
      ...agentEnvPath && withheldHeaders(port, target, !!key && await this.locator.isApiKey(String(key))),
      [TRAFFIC_TOKEN_HEADER]: undefined,
      ...mask && { "host": mask.replaceAll("${PORT}", String(port)), "x-forwarded-host": request.headers.host },
    };
    const upstream = this.upstreams.ofGuest(target, port);
    try {
      await relay(exchange, { upstream, port, path: agentEnvPath, replacedHeaders, answerHeaders }, this.limits);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      if (new LifeCounts(target.counts).get("isGone")) throw sandboxNotFound(sandboxId);
      if (error instanceof VmmError && error.code === "not_found") throw portNotOpen(sandboxId, port);
      const kind = (error as Error).name === "AbortError" ? "timed_out" : undefined;
      throw new Refusal(502, `The sandbox's port ${port} gave no valid answer: ${causeOf(error)}`, { ...to }, kind);
    }
  }

  async #toPeer(
    exchange: Exchange,
    to: Destination,
    target: NodeTarget,
    { answerHeaders, agentEnvPath }: Form,
  ): Promise<void> {
    const url = new URL(target.url);
    const replacedHeaders = {
      ...forwardedProtocol(exchange.request),
      ...target.headers,
      [SANDBOX_ID_HEADER]: to.sandboxId,
      [SANDBOX_PORT_HEADER]: String(to.port),
      [AGENTENV_ID_HEADER]: agentEnvPath && to.sandboxId,
      [AGENTENV_PORT_HEADER]: agentEnvPath && String(to.port),
    };
    const port = Number(url.port || (url.protocol === "https:" ? 443 : 80));
    const upstream = this.upstreams.ofPeer(target);
    try {
      await relay(exchange, { upstream, port, replacedHeaders, answerHeaders }, this.limits);
    } catch (error) {
      throw new Refusal(502, `The node that runs the sandbox does not answer: ${causeOf(error)}`, { ...to });
    }
  }
}

function foundIn<T>(search: Found<T>): T | undefined {
  if ("found" in search) return search.found;
  const { reason } = search.failure;
  throw new Refusal(503, `The sandbox cannot be reached just now${reason ? `: ${reason}` : ""}`, {}, "not_woken");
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
