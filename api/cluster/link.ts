/** How one node calls another: on its ordinary port, with the secret that the receiver keeps in the database. */
import { isSameSecret } from "../../vmm/index.ts";
import { messageOf } from "../../vmm/sys/errors.ts";
import { sendHttp } from "../../vmm/sys/http.ts";
import type { NodeRow } from "../db/schema/index.ts";
import { ApiError, PeerError, tryAgain } from "../errors.ts";
import type { Caller } from "../teams/teams.ts";
import type { Call } from "./cluster.ts";
import type { Membership } from "./membership.ts";

const [SECRET_HEADER, HOPS_HEADER, CALLER_HEADER] = ["brood-link", "brood-hops", "brood-caller"];
/** To the owner, on to where the sandbox has just moved, and on to where it is placed. */
const MAX_HOPS = 3;
/** A paused sandbox whose request has come this far is resumed where it is. */
export const FINAL_HOPS = 2;
const CONNECT_TIMEOUT_MS = 3000;
const PASSED_HEADERS = ["content-type", "idempotency-key"];
const RETURNED_HEADERS = ["content-type", "should-retry", "retry-after", "x-warning", "x-agentenv-sandbox-id"];
const MAX_ANSWER_BYTES = 64 * 2 ** 20;

export type Peer = Pick<NodeRow, "id" | "url" | "linkSecret">;

interface PeerRequest {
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
    super("unavailable", `The node ${peer.id} cannot be reached`, {
      errorCode: "node_unavailable",
      retry: true,
      cause,
    });
  }
}

export function linkHeaders(peer: Peer, hops: number): Record<string, string> {
  if (hops >= MAX_HOPS) throw tryAgain("The sandbox is moving between nodes");
  return { [SECRET_HEADER]: peer.linkSecret, [HOPS_HEADER]: String(hops + 1) };
}

export class Link {
  constructor(private readonly membership: Membership) {}

  /** Zero for a client's own request. Throws if it claims to come from a peer and does not. */
  hopsOf(headers: Record<string, string | undefined>): number {
    const secret = headers[SECRET_HEADER];
    if (secret === undefined) return 0;
    if (!isSameSecret(secret, this.membership.self.linkSecret)) {
      const message = "The link's secret is not this node's. Does each node have its own BROOD_NODE_URL?";
      throw new ApiError("unauthenticated", message);
    }
    return Number(headers[HOPS_HEADER]) || 1;
  }

  /** Undefined for a client's own request. */
  callerOf(headers: Record<string, string | undefined>): Caller | undefined {
    const caller = this.hopsOf(headers) > 0 && headers[CALLER_HEADER];
    return caller ? JSON.parse(caller) : undefined;
  }

  /** Sends on the request that this node was given. */
  async forward(peer: Peer, { headers, ...call }: Call): Promise<Response> {
    const passed = Object.fromEntries(PASSED_HEADERS.flatMap((name) => headers[name] ? [[name, headers[name]]] : []));
    return this.#send(peer, { ...call, hops: this.hopsOf(headers), headers: passed, body: await call.body() });
  }

  /** A request of this node's own, on a team's behalf. Throws unless it succeeds. */
  async post(peer: Peer, path: string, teamId: string, body: unknown, hops = 0): Promise<Response> {
    const caller = { teamId, admin: false };
    const answer = await this.#send(peer, { method: "POST", path, caller, hops, body: JSON.stringify(body) });
    if (answer.ok) return answer;
    const { message = "Another node refused", error_code } = await answer.json().catch(() => ({}));
    throw new PeerError({ code: answer.status, message, error_code });
  }

  /** Waits for as long as the peer takes, unless its lease or ours lapses. Failures are `ApiError`s. */
  async #send(peer: Peer, { method, path, caller, hops, headers, body }: PeerRequest): Promise<Response> {
    const own = { ...linkHeaders(peer, hops), [CALLER_HEADER]: JSON.stringify(caller) };
    const givenUp = new AbortController();
    const giveUp = (why: string): void => givenUp.abort(new Error(why));
    let isConnected = false;
    const connectTimer = setTimeout(() => isConnected || giveUp("connecting timed out"), CONNECT_TIMEOUT_MS);
    const leaseTimer = setInterval(() => {
      const hasLapsed = this.membership.peers.find(({ id }) => id === peer.id)?.isLive === false;
      if (hasLapsed || !this.membership.holdsLease) giveUp("a lease has lapsed");
    }, 2 * this.membership.renewalIntervalMs);
    try {
      // A connection each: on a reused one, there is no telling whether a request that failed had arrived.
      const { status, header, text } = await sendHttp(new URL(peer.url + path), {
        method,
        headers: { "content-type": "application/json", ...headers, ...own },
        body: body || undefined,
        signal: givenUp.signal,
        onConnect: () => isConnected = true,
      });
      const returned = RETURNED_HEADERS.flatMap<[string, string]>((name) =>
        header(name) ? [[name, header(name)!]] : []
      );
      return new Response(await text(MAX_ANSWER_BYTES) || null, { status, headers: returned });
    } catch (cause) {
      if (!isConnected) throw new Undelivered(peer, cause);
      const message = `The node ${peer.id} stopped answering (${messageOf(cause)}). The request may have taken effect.`;
      throw new ApiError("unavailable", message, { errorCode: "node_unavailable", cause });
    } finally {
      clearTimeout(connectTimer);
      clearInterval(leaseTimer);
    }
  }
}
