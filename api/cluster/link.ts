/** How one node calls another: on its ordinary port, with the secret that the receiver keeps in the database. */
import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { Buffer } from "node:buffer";
import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { TLSSocket } from "node:tls";
import { messageOf } from "../../vmm/sys/errors.ts";
import { patchTlsSocket } from "../../vmm/sys/tls-workarounds.ts";
import type { Caller } from "../auth.ts";
import type { NodeRow } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import type { ApiEnv } from "../router.ts";
import type { Membership } from "./membership.ts";

const [SECRET_HEADER, HOPS_HEADER, CALLER_HEADER] = ["brood-link", "brood-hops", "brood-caller"];
/** To the owner, on to where the sandbox has just moved, and on to where it is placed. */
const MAX_HOPS = 3;
/** A paused sandbox whose request has come this far is resumed where it is. */
export const FINAL_HOPS = 2;
const CONNECT_TIMEOUT_MS = 3000;
const PASSED_HEADERS = ["content-type", "idempotency-key"];

export type Peer = Pick<NodeRow, "id" | "url" | "linkSecret">;

export interface PeerRequest {
  method: string;
  /** With its query. */
  path: string;
  /** The sender has checked the key, so the receiver takes its word. */
  caller: Caller;
  /** How many nodes it has already come through. */
  hops: number;
  headers?: Record<string, string>;
  body?: string;
}

/** The request never left, so it is safe to send elsewhere. */
export class Undelivered extends ApiError {
  constructor(peer: Peer, cause: unknown) {
    super(503, `The node ${peer.id} cannot be reached`, { errorCode: "node_unavailable", retry: true, cause });
  }
}

export function linkHeaders(peer: Peer, hops: number): Record<string, string> {
  if (hops >= MAX_HOPS) throw new ApiError(503, "The sandbox is moving between nodes", { retry: true });
  return { [SECRET_HEADER]: peer.linkSecret, [HOPS_HEADER]: String(hops + 1) };
}

/** A peer's error, to be thrown as our own. */
export async function refusalOf(answer: Response): Promise<ApiError> {
  const { message = "Another node refused", error_code: errorCode } = await answer.json().catch(() => ({}));
  return new ApiError(answer.status as ContentfulStatusCode, message, { errorCode });
}

export class Link {
  constructor(private readonly membership: Membership) {}

  /** Zero for a client's own request. Throws if it claims to come from a peer and does not. */
  hopsOf(headers: Record<string, string | undefined>): number {
    const secret = headers[SECRET_HEADER];
    if (secret === undefined) return 0;
    const [given, expected] = [secret, this.membership.self.linkSecret].map((it) =>
      createHash("sha256").update(it).digest()
    );
    if (!timingSafeEqual(given, expected)) {
      throw new ApiError(401, "The link's secret is not this node's. Does each node have its own BROOD_NODE_URL?");
    }
    return Number(headers[HOPS_HEADER]) || 1;
  }

  /** Undefined for a client's own request. */
  callerOf(headers: Record<string, string | undefined>): Caller | undefined {
    const caller = this.hopsOf(headers) > 0 && headers[CALLER_HEADER];
    return caller ? JSON.parse(caller) : undefined;
  }

  /** Sends on the request that this node was given. */
  async forward(peer: Peer, { req, var: { caller } }: Context<ApiEnv>): Promise<Response> {
    const { pathname, search } = new URL(req.url);
    const headers = req.header();
    const passed = Object.fromEntries(PASSED_HEADERS.flatMap((name) => headers[name] ? [[name, headers[name]]] : []));
    const body = req.method === "GET" ? undefined : await req.text();
    return this.send(peer, {
      method: req.method,
      path: pathname + search,
      caller,
      hops: this.hopsOf(headers),
      headers: passed,
      body,
    });
  }

  /** Waits for as long as the peer takes, unless its lease or ours lapses. Failures are `ApiError`s. */
  async send(peer: Peer, { method, path, caller, hops, headers, body }: PeerRequest): Promise<Response> {
    const url = new URL(peer.url);
    const request = (url.protocol === "https:" ? https : http).request(url, {
      // A connection each: on a reused one, there is no telling whether a request that failed had arrived.
      agent: false,
      method,
      path,
      headers: {
        "content-type": "application/json",
        ...headers,
        ...linkHeaders(peer, hops),
        [CALLER_HEADER]: JSON.stringify(caller),
      },
    });
    let isConnected = false;
    request.once("socket", (socket) => {
      if (socket instanceof TLSSocket) patchTlsSocket(socket);
      socket.once("connect", () => isConnected = true);
    });
    const { promise: failed, reject: fail } = Promise.withResolvers<never>();
    request.on("error", fail);
    const connectTimer = setTimeout(() => isConnected || fail(new Error("connecting timed out")), CONNECT_TIMEOUT_MS);
    const leaseTimer = setInterval(() => {
      const hasLapsed = this.membership.peers.find(({ id }) => id === peer.id)?.isLive === false;
      if (hasLapsed || !this.membership.holdsLease) fail(new Error("a lease has lapsed"));
    }, 2 * this.membership.renewalIntervalMs);
    try {
      return await Promise.race([
        once(request.end(body || undefined), "response").then(([it]) => toResponse(it)),
        failed,
      ]);
    } catch (cause) {
      request.destroy();
      if (!isConnected) throw new Undelivered(peer, cause);
      const message = `The node ${peer.id} stopped answering (${messageOf(cause)}). The request may have taken effect.`;
      throw new ApiError(503, message, { errorCode: "node_unavailable", cause });
    } finally {
      clearTimeout(connectTimer);
      clearInterval(leaseTimer);
    }
  }
}

async function toResponse(answer: IncomingMessage): Promise<Response> {
  const body = Buffer.concat(await Array.fromAsync<Uint8Array>(answer));
  const headers = new Headers();
  for (const name of ["content-type", "should-retry", "retry-after"]) {
    if (answer.headers[name]) headers.set(name, String(answer.headers[name]));
  }
  return new Response(body.length > 0 ? body : null, { status: answer.statusCode, headers });
}
