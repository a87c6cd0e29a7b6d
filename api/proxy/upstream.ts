import { Agent, type ClientRequest, type ClientRequestArgs } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect as startTls } from "node:tls";
import { ENVD_PORT } from "../../envd/wire.ts";
import { connectTcp, connectToGuest } from "../../vmm/network/guest-connect.ts";
import { mendTls } from "../../vmm/network/mend-tls.ts";
import type { ProxyLimits } from "./limits.ts";
import type { LocalTarget } from "./locator.ts";
import { Refusal } from "./refusal.ts";

const MAX_POOLED_CONNECTIONS = 8;
const PEER_PROBE_AFTER_MS = 5_000;

type Connect = (port: number) => Promise<Duplex>;

/** The connections to one guest or peer, and the exchanges under way on them. */
export class Upstream extends Agent {
  readonly #connect: Connect;
  readonly #limits: ProxyLimits;
  readonly #exchanges = new Set<() => void>();
  readonly #pooled = new WeakMap<Duplex, () => void>();

  constructor(connect: Connect, keepAlive: boolean, limits: ProxyLimits, readonly maxExchanges = Infinity) {
    super({ keepAlive, maxFreeSockets: MAX_POOLED_CONNECTIONS });
    this.#connect = connect;
    this.#limits = limits;
  }

  /** Counts an exchange until the returned function is called. `abort` is called if the upstream closes first. */
  admit(abort: () => void): () => void {
    if (this.#exchanges.size >= this.maxExchanges) {
      throw new Refusal(429, `The sandbox already has ${this.maxExchanges} requests under way`);
    }
    this.#exchanges.add(abort);
    return () => this.#exchanges.delete(abort);
  }

  override destroy(): void {
    for (const abort of this.#exchanges) abort();
    super.destroy();
  }

  override createConnection(options: ClientRequestArgs, done?: (error: Error | null, socket: Duplex) => void): null {
    this.#connect(Number(options.port)).then((socket) => done!(null, socket), (error) => done!(error, undefined!));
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
  }
}

/** Finds the upstream for a target. A guest's is tied to its VM's life, so no connection outlives the VM. */
export class Upstreams {
  readonly #guests = new WeakMap<AbortSignal, { envd: Upstream; others: Upstream }>();
  readonly #peers = new Map<string, Upstream>();
  readonly #open = new Set<Upstream>();

  constructor(private readonly limits: ProxyLimits) {}

  ofGuest(target: LocalTarget, port: number): Upstream {
    const guest = this.#guests.get(target.gone) ?? this.#addGuest(target);
    return port === ENVD_PORT ? guest.envd : guest.others;
  }

  ofPeer(url: URL): Upstream {
    const known = this.#peers.get(url.origin);
    if (known) return known;
    const host = url.hostname.replace(/^\[|\]$/g, "");
    const connect: Connect = async (port) => {
      const socket = await connectTcp(host, port, AbortSignal.timeout(this.limits.connectMs));
      // A peer that loses power sends no reset.
      socket.setKeepAlive(true, PEER_PROBE_AFTER_MS);
      return url.protocol === "https:" ? mendTls(startTls({ socket, host })) : socket;
    };
    const peer = new Upstream(connect, true, this.limits);
    this.#peers.set(url.origin, peer);
    this.#open.add(peer);
    return peer;
  }

  close(): void {
    for (const upstream of this.#open) upstream.destroy();
  }

  #addGuest({ guestAddress, gone, httpsPorts }: LocalTarget): { envd: Upstream; others: Upstream } {
    const { limits } = this;
    const connect: Connect = async (port) => {
      const signal = AbortSignal.any([gone, AbortSignal.timeout(limits.connectMs)]);
      const socket = await connectToGuest(guestAddress, port, signal);
      if (port === ENVD_PORT || !httpsPorts?.includes(port)) return socket;
      return mendTls(startTls({ socket, rejectUnauthorized: false }));
    };
    // Only envd's connections are reused. Other servers close idle ones when they like, and a request that
    // crossed such a close could not safely be sent again.
    const guest = {
      envd: new Upstream(connect, true, limits, limits.exchangesPerSandbox),
      others: new Upstream(connect, false, limits, limits.exchangesPerSandbox),
    };
    this.#guests.set(gone, guest);
    for (const upstream of Object.values(guest)) {
      this.#open.add(upstream);
      gone.addEventListener("abort", () => {
        this.#open.delete(upstream);
        upstream.destroy();
      }, { once: true });
    }
    return guest;
  }
}
