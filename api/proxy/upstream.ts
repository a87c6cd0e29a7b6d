import { Agent, type ClientRequest, type ClientRequestArgs } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect as startTls } from "node:tls";
import { ENVD_PORT } from "../../envd/wire.ts";
import { connectTcp } from "../../vmm/sys/sockets.ts";
import { patchTlsSocket } from "../../vmm/sys/tls-workarounds.ts";
import { connectToGuest } from "./guest-connect.ts";
import { LifeCounts } from "./life-counts.ts";
import type { ProxyLimits } from "./limits.ts";
import type { GuestTarget, NodeTarget, SentLife } from "./messages.ts";
import { Refusal } from "./refusal.ts";

const MAX_POOLED_CONNECTIONS = 8;
const PEER_PROBE_AFTER_MS = 5_000;

type Connect = (port: number, signal: AbortSignal) => Promise<Duplex>;

interface UpstreamOptions {
  connect: Connect;
  keepAlive: boolean;
  maxExchanges: number;
  /** Which of its life's counts it is held to. */
  countName: "envd" | "others";
}

/** An exchange, as its upstream sees it. */
export interface Admitted {
  carriesOutput: boolean;
  /** The upstream is closing. */
  abort(): void;
  /** The guest is about to be paused: take this much more from it than the client has room for. */
  readAhead(bytes: number): void;
}

/** The connections to one guest or peer, and the exchanges under way on them. */
export class Upstream extends Agent {
  readonly #options: UpstreamOptions;
  readonly #counts: LifeCounts;
  readonly #limits: ProxyLimits;
  readonly #attempts = new Set<AbortController>();
  readonly #exchanges = new Set<Admitted>();
  readonly #pooled = new WeakMap<Duplex, () => void>();

  constructor(options: UpstreamOptions, counts: LifeCounts, limits: ProxyLimits) {
    super({ keepAlive: options.keepAlive, maxFreeSockets: MAX_POOLED_CONNECTIONS });
    this.#options = options;
    this.#counts = counts;
    this.#limits = limits;
  }

  /** Counts an exchange, among those of all threads, until the returned function is called. */
  admit(exchange: Admitted): () => void {
    const { countName, maxExchanges } = this.#options;
    this.#assertAlive();
    if (this.#counts.add(countName, 1) > maxExchanges) {
      this.#counts.add(countName, -1);
      throw new Refusal(429, `The sandbox already has ${maxExchanges} requests under way`);
    }
    if (exchange.carriesOutput) this.#counts.add("outputStreams", 1);
    this.#exchanges.add(exchange);
    return () => {
      this.#exchanges.delete(exchange);
      this.#counts.add(countName, -1);
      if (exchange.carriesOutput) this.#counts.add("outputStreams", -1);
    };
  }

  readAhead(bytesEach: number): void {
    for (const exchange of this.#exchanges) if (exchange.carriesOutput) exchange.readAhead(bytesEach);
  }

  /** This thread may hear late that a VM is gone, and by then its address may be another sandbox's. */
  #assertAlive(connected?: Duplex): void {
    if (!this.#counts.get("isGone")) return;
    connected?.destroy();
    throw new Error("it is gone");
  }

  override destroy(): void {
    for (const attempt of this.#attempts) attempt.abort();
    for (const exchange of this.#exchanges) exchange.abort();
    super.destroy();
  }

  override createConnection(options: ClientRequestArgs, done?: (error: Error | null, socket: Duplex) => void): null {
    const attempt = new AbortController();
    const timer = setTimeout(() => attempt.abort(), this.#limits.connectMs);
    this.#attempts.add(attempt);
    this.#options.connect(Number(options.port), attempt.signal)
      .then((socket) => {
        this.#assertAlive(socket);
        return socket;
      })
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
  readonly #byLife = new Map<number, Map<string, Upstream>>();

  constructor(private readonly limits: ProxyLimits) {}

  ofGuest(target: GuestTarget, port: number): Upstream {
    const { httpsPorts } = target;
    const connect: Connect = async (port, signal) => {
      const socket = await connectToGuest(target, port, signal);
      if (port === ENVD_PORT || !httpsPorts?.includes(port)) return socket;
      return patchTlsSocket(startTls({ socket, rejectUnauthorized: false }));
    };
    const countName = port === ENVD_PORT ? "envd" : "others";
    // Only envd's connections are reused. Other servers close idle ones when they like, and a request that
    // crossed such a close could not safely be sent again.
    const keepAlive = port === ENVD_PORT;
    return this.#find(target, countName, {
      connect,
      keepAlive,
      countName,
      maxExchanges: this.limits.exchangesPerSandbox,
    });
  }

  ofPeer(target: NodeTarget): Upstream {
    const connect: Connect = async (port, signal) => {
      const { hostname, protocol } = new URL(target.url);
      const host = hostname.replace(/^\[|\]$/g, "");
      const socket = await connectTcp(host, port, signal);
      // A peer that loses power sends no reset.
      socket.setKeepAlive(true, PEER_PROBE_AFTER_MS);
      return protocol === "https:" ? patchTlsSocket(startTls({ socket, host })) : socket;
    };
    return this.#find(target, target.url, { connect, keepAlive: true, countName: "others", maxExchanges: Infinity });
  }

  readAhead(lifeId: number, bytesEach: number): void {
    this.#byLife.get(lifeId)?.get("envd")?.readAhead(bytesEach);
  }

  endLife(lifeId: number): void {
    for (const upstream of this.#byLife.get(lifeId)?.values() ?? []) upstream.destroy();
    this.#byLife.delete(lifeId);
  }

  close(): void {
    for (const lifeId of this.#byLife.keys()) this.endLife(lifeId);
  }

  #find({ lifeId, counts: shared }: SentLife, name: string, options: UpstreamOptions): Upstream {
    const counts = new LifeCounts(shared);
    const upstreams = this.#byLife.get(lifeId) ?? new Map<string, Upstream>();
    // Its `endLife` may have come already.
    if (!counts.get("isGone")) this.#byLife.set(lifeId, upstreams);
    if (!upstreams.has(name)) upstreams.set(name, new Upstream(options, counts, this.limits));
    return upstreams.get(name)!;
  }
}
