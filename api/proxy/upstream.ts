import { Agent, type ClientRequest, type ClientRequestArgs } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect as startTls } from "node:tls";
import { connectTcp, connectToGuest, ENVD_PORT } from "../../vmm/index.ts";
import { patchTlsSocket } from "../../vmm/sys/tls-workarounds.ts";
import type { LocalTarget, PeerTarget } from "../sandboxes/routing.ts";
import type { ProxyLimits } from "./limits.ts";
import { Refusal } from "./refusal.ts";

const MAX_POOLED_CONNECTIONS = 8;
const PEER_PROBE_AFTER_MS = 5_000;

type Connect = (port: number, signal: AbortSignal) => Promise<Duplex>;

interface UpstreamOptions {
  connect: Connect;
  keepAlive: boolean;
  maxExchanges: number;
}

/** The connections to one guest or peer, and the exchanges under way on them. */
export class Upstream extends Agent {
  readonly #connect: Connect;
  readonly #maxExchanges: number;
  readonly #limits: ProxyLimits;
  readonly #attempts = new Set<AbortController>();
  readonly #exchanges = new Set<() => void>();
  readonly #pooled = new WeakMap<Duplex, () => void>();

  constructor({ connect, keepAlive, maxExchanges }: UpstreamOptions, limits: ProxyLimits) {
    super({ keepAlive, maxFreeSockets: MAX_POOLED_CONNECTIONS });
    this.#connect = connect;
    this.#maxExchanges = maxExchanges;
    this.#limits = limits;
  }

  /** Counts an exchange until the returned function is called. `abort` is called if the upstream closes first. */
  admit(abort: () => void): () => void {
    if (this.#exchanges.size >= this.#maxExchanges) {
      throw new Refusal(429, `The sandbox already has ${this.#maxExchanges} requests under way`);
    }
    this.#exchanges.add(abort);
    return () => this.#exchanges.delete(abort);
  }

  override destroy(): void {
    for (const attempt of this.#attempts) attempt.abort();
    for (const abort of this.#exchanges) abort();
    super.destroy();
  }

  override createConnection(options: ClientRequestArgs, done?: (error: Error | null, socket: Duplex) => void): null {
    const attempt = new AbortController();
    const timer = setTimeout(() => attempt.abort(), this.#limits.connectMs);
    this.#attempts.add(attempt);
    this.#connect(Number(options.port), attempt.signal)
      .finally(() => {
        clearTimeout(timer);
        this.#attempts.delete(attempt);
      })
      .then((socket) => done!(null, socket), (error) => done!(error, undefined!));
    return null;
  }

  /** A pooled connection is closed when it has aged, or as soon as it speaks unasked. */
  override keepSocketAlive(socket: Socket): boolean {
    const close = () => socket.destroy();
    const timer = setTimeout(close, this.#limits.pooledMs);
    const unpool = () => {
      clearTimeout(timer);
      socket.off("data", close).off("close", unpool);
    };
    socket.setTimeout(0).on("data", close).on("close", unpool);
    this.#pooled.set(socket, unpool);
    return true;
  }

  override reuseSocket(socket: Duplex, request: ClientRequest): void {
    this.#pooled.get(socket)?.();
    super.reuseSocket(socket, request);
    // Else Deno sends the request again if the connection breaks, and a command would run twice.
    request.reusedSocket = false;
  }
}

/** Finds the upstream for a target. Each is tied to the life of its VM or peer, so no connection outlives that. */
export class Upstreams {
  readonly #guests = new WeakMap<AbortSignal, { envd: Upstream; others: Upstream }>();
  readonly #peers = new Map<string, Upstream>();
  readonly #open = new Set<Upstream>();

  constructor(private readonly limits: ProxyLimits) {}

  ofGuest(target: LocalTarget, port: number): Upstream {
    const guest = this.#guests.get(target.gone) ?? this.#addGuest(target);
    return port === ENVD_PORT ? guest.envd : guest.others;
  }

  ofPeer(target: PeerTarget): Upstream {
    target.gone?.throwIfAborted();
    const known = this.#peers.get(target.url);
    return known && this.#open.has(known) ? known : this.#addPeer(target);
  }

  close(): void {
    for (const upstream of this.#open) upstream.destroy();
  }

  #addGuest({ guestAddress, gone, httpsPorts }: LocalTarget): { envd: Upstream; others: Upstream } {
    const connect: Connect = async (port, signal) => {
      const socket = await connectToGuest(guestAddress, port, signal);
      if (port === ENVD_PORT || !httpsPorts?.includes(port)) return socket;
      return patchTlsSocket(startTls({ socket, rejectUnauthorized: false }));
    };
    const maxExchanges = this.limits.exchangesPerSandbox;
    // Only envd's connections are reused. Other servers close idle ones when they like, and a request that
    // crossed such a close could not safely be sent again.
    const guest = {
      envd: this.#add({ connect, keepAlive: true, maxExchanges }, gone),
      others: this.#add({ connect, keepAlive: false, maxExchanges }, gone),
    };
    this.#guests.set(gone, guest);
    return guest;
  }

  #addPeer({ url, gone }: PeerTarget): Upstream {
    const { hostname, protocol } = new URL(url);
    const host = hostname.replace(/^\[|\]$/g, "");
    const connect: Connect = async (port, signal) => {
      const socket = await connectTcp(host, port, signal);
      // A peer that loses power sends no reset.
      socket.setKeepAlive(true, PEER_PROBE_AFTER_MS);
      return protocol === "https:" ? patchTlsSocket(startTls({ socket, host })) : socket;
    };
    const peer = this.#add({ connect, keepAlive: true, maxExchanges: Infinity }, gone);
    this.#peers.set(url, peer);
    return peer;
  }

  #add(options: UpstreamOptions, gone?: AbortSignal): Upstream {
    const upstream = new Upstream(options, this.limits);
    this.#open.add(upstream);
    gone?.addEventListener("abort", () => {
      this.#open.delete(upstream);
      upstream.destroy();
    }, { once: true });
    return upstream;
  }
}
