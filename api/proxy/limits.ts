/** What a guest or a client can make the proxy hold. Bodies are streamed and have no limit. */
export interface ProxyLimits {
  /** Of a request's or a response's head. */
  headerBytes: number;
  /** Requests and WebSockets under way to one sandbox. envd and the other ports each have this many. */
  exchangesPerSandbox: number;
  /** Long enough for a guest that is stalled for a snapshot. */
  connectMs: number;
  /** Silence in both directions. */
  idleMs: number;
  /** How long an unused connection to envd or to a peer is kept. */
  pooledMs: number;
  /** 1xx responses before the real one. */
  interimResponses: number;
}

export const PROXY_LIMITS: ProxyLimits = {
  headerBytes: 64 * 1024,
  exchangesPerSandbox: 1024,
  connectMs: 60_000,
  idleMs: 3_600_000,
  pooledMs: 30_000,
  interimResponses: 8,
};

/** How much of one sandbox's output the proxy takes on for slow clients at a pause, and how long it offers it them. */
export const PAUSE_READ_AHEAD_BYTES = 32 * 2 ** 20;
export const LAST_BYTES_MS = 30_000;
