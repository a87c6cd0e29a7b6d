/** Where a sandbox's traffic goes: all that the proxy knows of sandboxes. */
import type { Machine } from "../../vmm/index.ts";
import type { SandboxRow } from "../db/schema/index.ts";

/** What a client must present to reach a sandbox. An absent token is not asked for. */
export interface SandboxTokens {
  /** envd's token. */
  accessToken?: string;
  /** Set when `allowPublicTraffic` is false. Guards every port but envd's. */
  trafficAccessToken?: string;
}

/** A sandbox that is running on this node. */
export interface LocalTarget extends SandboxTokens {
  kind: "local";
  guestAddress: string;
  /** The `Host` that the guest's servers see. `${PORT}` in it stands for the port. */
  maskRequestHost?: string;
  /** The guest's ports that speak TLS. Their certificates are not checked. */
  httpsPorts?: readonly number[];
  /** False hides the servers that are not bound to the guest's own address. */
  exposeLocalhostPorts?: boolean;
  /** One signal for the VM's whole life. Aborts when it is paused, is killed or dies. */
  gone: AbortSignal;
  /** Sets what is called just before a pause, and says whether commands' output is on its way to any client. */
  onPause?(hasReaders: () => boolean): void;
  /** Sets what says how many requests to it are under way. */
  onIdleCheck?(countClients: () => number): void;
}

/** Asleep, or paused with auto-resume. The proxy checks the caller against its tokens before it asks to wake it. */
export interface SleepingTarget extends SandboxTokens {
  kind: "sleeping";
}

/** A sandbox that is running on another node, whose proxy does all the checking. */
export interface PeerTarget {
  kind: "peer";
  /** That node's listener, such as `http://192.0.2.7:8080`. */
  url: string;
  /** Added to the request, to authenticate the link. Names start with `brood-`; no guest ever sees such a header. */
  headers: Record<string, string>;
  /** Aborts when the cluster gives that node up. One signal for the node until then. */
  gone?: AbortSignal;
}

export type Target = LocalTarget | SleepingTarget | PeerTarget;

export interface LocateOptions {
  /** Resume a sleeping sandbox and wait for it, so that the answer is never a `SleepingTarget`. */
  wake: boolean;
  /** The request's `brood-` headers, by which a request that a peer forwarded is recognised. */
  linkHeaders: Record<string, string>;
}

/** A request for `/files` that names its sandbox only by its signature. */
export interface SignedLink {
  method: string;
  query: URLSearchParams;
}

export interface Signer {
  sandboxId: string;
  accessToken: string;
}

/** How the proxy finds sandboxes. */
export interface SandboxLocator {
  /**
   * Called for every request, so it must be quick for a running sandbox. Undefined means absent, ended, or paused
   * without auto-resume. A thrown error is answered with 503.
   */
  locate(sandboxId: string, options: LocateOptions): Promise<Target | undefined>;
  isPaused(sandboxId: string): Promise<boolean>;
  /** Those of the sandboxes that `locate` can find whose token may have signed the link. */
  accessTokens(link: SignedLink): Promise<Iterable<Signer>>;
}

/** The VM of each sandbox that runs on this node. Traffic goes by it alone, and so flows while the database is away. */
export class RoutingTable {
  readonly #entries = new Map<string, { row: SandboxRow; machine: Machine }>();
  /** Those that are about to be put to sleep. Their traffic waits, and then wakes them. */
  readonly dozing: Set<string> = new Set();

  get entries(): { row: SandboxRow; machine: Machine }[] {
    return [...this.#entries.values()];
  }

  get ids(): string[] {
    return [...this.#entries.keys()];
  }

  get size(): number {
    return this.#entries.size;
  }

  machineOf(sandboxId: string): Machine | undefined {
    return this.#entries.get(sandboxId)?.machine;
  }

  /** As it was when the VM became the sandbox's. */
  rowOf(sandboxId: string): SandboxRow | undefined {
    return this.#entries.get(sandboxId)?.row;
  }

  teamOf(sandboxId: string): string | undefined {
    return this.#entries.get(sandboxId)?.row.teamId;
  }

  targetOf(sandboxId: string): LocalTarget | undefined {
    const entry = this.#entries.get(sandboxId);
    if (!entry || entry.machine.gone.aborted) return undefined;
    const { row, machine } = entry;
    const { address, gone } = machine;
    const { maskRequestHost, httpsPorts, exposeLocalhostPorts } = row.network;
    const ports = { maskRequestHost, httpsPorts, exposeLocalhostPorts };
    const onPause = (hasReaders: () => boolean): void => void (machine.hasOutputReaders = hasReaders);
    const onIdleCheck = (countClients: () => number): void => void (machine.activity.countClients = countClients);
    return { kind: "local", guestAddress: address, gone, onPause, onIdleCheck, ...ports, ...tokensOf(row) };
  }

  /** Only once the database names that VM. */
  set(row: SandboxRow, machine: Machine): void {
    this.#entries.set(row.id, { row, machine });
  }

  delete(sandboxId: string): void {
    this.#entries.delete(sandboxId);
  }
}

export function tokensOf({ accessToken, trafficAccessToken }: SandboxRow): SandboxTokens {
  return { accessToken: accessToken ?? undefined, trafficAccessToken: trafficAccessToken ?? undefined };
}
