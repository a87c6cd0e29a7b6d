import { KeyedLock } from "../sys/keyed-lock.ts";
import type { AddressPlan } from "./address-plan.ts";
import { FORGET_ATTEMPTS, readAttempts } from "./attempts.ts";
import { type DialContext, Dialer } from "./dialer.ts";
import { EgressGate, type GateContext } from "./egress-gate.ts";
import { type EgressEntry, EgressLog } from "./egress-log.ts";
import { type EgressRules, parseEgressPolicy } from "./egress-policy.ts";
import { startResolver } from "./guest-resolver.ts";
import type { EmptyNamespace, NamespacePool } from "./namespace-pool.ts";
import type { NetworkNamespace } from "./namespace.ts";
import type { EgressPolicy, NetworkSlot } from "./network.ts";
import { needsGate } from "./rulesets.ts";
import { setGateway } from "./slot-links.ts";

const NFT_TIMEOUT_MS = 60_000;

/** What all of a thread's slots share. */
export interface SlotContext extends GateContext, DialContext {
  plan: AddressPlan;
  namespaces: NamespacePool;
  rulesetFor(rules: EgressRules): string;
  onRelease(index: number): void;
}

/** Owns a namespace, and the three things in it that enforce a policy: rules, a resolver and a gate. */
export class Slot implements NetworkSlot {
  readonly namespace: NetworkNamespace;
  readonly namespacePath: string;
  readonly guestAddress: string;
  readonly #servers = new DisposableStack();
  readonly #lock = new KeyedLock();
  #ruleset: string | undefined;
  readonly #log = new EgressLog();
  /** How many of the attempts that the kernel has counted are in the log, by destination. */
  #attemptsLogged = new Map<string, number>();
  #dialer: Dialer | undefined;
  #gate: EgressGate | undefined;
  #offline = false;
  #reusable = false;
  #loading?: AbortController;
  #ending?: Promise<void>;

  constructor(readonly index: number, { namespace, ruleset }: EmptyNamespace, private readonly context: SlotContext) {
    this.namespace = namespace;
    this.namespacePath = namespace.path;
    this.guestAddress = context.plan.slotAddress(index);
    this.#ruleset = ruleset;
  }

  /** An adopted namespace has its links, and is not reused, since another release may have set it up. */
  async start(policy: EgressPolicy, createLinks?: (namespace: NetworkNamespace) => void): Promise<this> {
    try {
      createLinks?.(this.namespace);
      await this.setPolicy(policy);
      this.#servers.use(startResolver(this.namespace, () => this.#offline ? undefined : this.#dialer, this.#log));
      this.#reusable = createLinks !== undefined;
      return this;
    } catch (error) {
      await this.release();
      throw error;
    }
  }

  setPolicy(policy: EgressPolicy): Promise<void> {
    return this.#lock.run("slot", async () => {
      if (this.#ending) throw new Error("The network namespace was released");
      const { namespace, context } = this;
      const dialer = new Dialer(parseEgressPolicy(policy), context);
      if (needsGate(dialer.rules, context.hasOperatorProxy)) {
        this.#gate ??= this.#servers.use(new EgressGate(namespace, dialer, this.#log, context));
      }
      this.#logAttempts();
      const ruleset = context.rulesetFor(dialer.rules);
      if (ruleset !== this.#ruleset) await this.#load(ruleset);
      this.#dialer = dialer;
      this.#gate?.setDialer(dialer);
    });
  }

  setOffline(offline: boolean): void {
    setGateway(this.namespace, offline ? undefined : this.context.plan.hostAddress);
    this.#offline = offline;
  }

  takeEgress(): EgressEntry[] {
    if (!this.#ending) this.#logAttempts();
    return this.#log.take();
  }

  preventReuse(): void {
    this.#reusable = false;
  }

  release(): Promise<void> {
    return this.#end(false);
  }

  recycle(): Promise<void> {
    // An `nft` that is cut short may yet change the rules.
    return this.#end(this.#reusable && !this.#loading);
  }

  async #load(ruleset: string): Promise<void> {
    const loading = this.#loading = new AbortController();
    const timer = setTimeout(() => loading.abort(), NFT_TIMEOUT_MS);
    this.#ruleset = undefined;
    try {
      // Those from before this slot began are another guest's, or an earlier server has logged them.
      await this.namespace.run(["nft", "-f", "-"], this.#dialer ? ruleset : ruleset + FORGET_ATTEMPTS, loading.signal);
      this.#ruleset = ruleset;
    } finally {
      clearTimeout(timer);
      this.#loading = undefined;
    }
  }

  /** Call it before the policy changes, since that says why each was allowed or denied. */
  #logAttempts(): void {
    if (!this.#dialer) return;
    const logged = this.#attemptsLogged;
    this.#attemptsLogged = new Map();
    for (const { address, port, protocol, count, lastAtMs } of readAttempts(this.namespace)) {
      const key = `${address} ${port} ${protocol}`;
      this.#attemptsLogged.set(key, count);
      const added = count - (logged.get(key) ?? 0);
      if (added <= 0) continue;
      const { allowed, rule } = this.#dialer.routeToAddress(address);
      const host = this.#log.nameOf(address) ?? address;
      this.#log.add({ kind: "connection", host, port, protocol, allowed, rule, address }, added, lastAtMs);
    }
  }

  /** Waits its turn: the namespace's path names a descriptor, which the next slot may get. */
  #end(reuse: boolean): Promise<void> {
    this.#loading?.abort();
    return this.#ending ??= this.#lock.run("slot", async () => {
      this.#servers.dispose();
      const hasLogged = await Promise.try(() => this.#logAttempts()).then(() => true, () => false);
      // Rules that have counted something must be loaded afresh.
      const ruleset = hasLogged && this.#attemptsLogged.size === 0 ? this.#ruleset : undefined;
      if (reuse) await this.context.namespaces.put(this.namespace, ruleset);
      else this.namespace[Symbol.dispose]();
      this.context.onRelease(this.index);
    });
  }
}
