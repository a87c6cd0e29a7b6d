/** What the API's thread and a proxy thread ask of each other. */
import { type BirpcReturn, createBirpc } from "birpc";
import type { MessagePort, Worker } from "node:worker_threads";
import type { LocalTarget, LocateOptions, PeerTarget, SleepingTarget } from "../sandboxes/routing.ts";
import type { BodyCalls, SentBody } from "./bodies.ts";
import type { ProxyLimits } from "./limits.ts";

export interface SentRequest {
  /** Names the exchange, and so its bodies. */
  id: number;
  method: string;
  url: string;
  headers: [string, string][];
  body?: SentBody;
}

export interface SentResponse {
  status: number;
  headers: [string, string][];
  body?: SentBody;
}

/** Stands for the `gone` signal of a VM or a peer, which cannot be sent. */
export interface SentLife {
  lifeId: number;
  /** Of a `LifeCounts`. */
  counts: Int32Array;
}

export type GuestTarget = Omit<LocalTarget, "gone" | "onPause" | "onIdleCheck"> & SentLife;
export type NodeTarget = Omit<PeerTarget, "gone"> & SentLife;
export type SentTarget = SleepingTarget | GuestTarget | NodeTarget;

/** A failure's reason is present only if a client may see it. */
export type Found<T> = { found: T | undefined } | { failure: { reason?: string } };

export interface KeyPair {
  cert: string;
  key: string;
}

export interface ThreadSettings {
  limits: ProxyLimits;
  keyPair?: KeyPair;
  /** Whether `/proxy` is a prefix on every port, for a request with E2B's headers too. */
  hasAgentEnvDefaults?: boolean;
}

export interface ApiThreadCalls extends BodyCalls {
  fetch(request: SentRequest): Promise<SentResponse>;
  abortFetch(id: number): void;
  locate(sandboxId: string, options: LocateOptions): Promise<Found<SentTarget>>;
  findSigner(method: string, query: string): Promise<Found<string>>;
  isPaused(sandboxId: string): Promise<boolean>;
  isApiKey(key: string): Promise<boolean>;
  /** The socket of a shared volume's file server, if it is here and the headers are another node's. */
  volumeSocket(volumeId: string, access: string, linkHeaders: Record<string, string>): Promise<string | undefined>;
  logError(error: unknown, message: string): void;
}

export interface ProxyThreadCalls extends BodyCalls {
  start(settings: ThreadSettings): void;
  listen(hostname: string, port: number): Promise<void>;
  serve(domainName: string): void;
  renew(keyPair: KeyPair): void;
  endLife(lifeId: number): void;
  readAhead(lifeId: number, bytesEach: number): void;
  close(): Promise<void>;
}

export type Remote<Calls extends object> = BirpcReturn<Calls, object>;

/** Answers `ours`, and gives the other side's calls. Messages keep their order. */
export function connect<Theirs extends object>(port: MessagePort | Worker, ours: object): Remote<Theirs> {
  return createBirpc<Theirs, object>(ours, {
    post: (message) => port.postMessage(message, []),
    on: (listener) => void port.on("message", listener),
    timeout: -1,
  });
}
