import { KeyedLock } from "../sys/keyed-lock.ts";
import type { AddressPlan } from "./address-plan.ts";
import { allowsName, deniesByDefault, type EgressRules, needsNameGate, parseEgressPolicy } from "./egress-policy.ts";
import { startResolver } from "./guest-resolver.ts";
import { type GateContext, NameGate } from "./name-gate.ts";
import type { EmptyNamespace, NamespacePool } from "./namespace-pool.ts";
import type { NetworkNamespace } from "./namespace.ts";
import type { EgressPolicy, NetworkSlot } from "./network.ts";
import { setGateway } from "./slot-links.ts";

const NFT_TIMEOUT_MS = 60_000;

/** What all of a thread's slots share. */
export interface SlotContext extends GateContext {
  plan: AddressPlan;
  namespaces: NamespacePool;
  rulesetFor(rules: EgressRules): string;
  onRelease(index: number): void;
}

/** Owns a namespace, and the three things in it that enforce a policy: rules, a resolver and a name gate. */
export class Slot implements NetworkSlot {
  readonly namespace: NetworkNamespace;
  readonly namespacePath: string;
  readonly guestAddress: string;
  readonly #servers = new DisposableStack();
  readonly #lock = new KeyedLock();
  #ruleset: string | undefined;
  #mayResolve: (name: string) => boolean = () => false;
  #gate: NameGate | undefined;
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
      const mayResolve = (name: string): boolean => !this.#offline && this.#mayResolve(name);
      this.#servers.use(startResolver(this.namespace, this.context.dns, mayResolve));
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
      const rules = parseEgressPolicy(policy);
      if (needsNameGate(rules)) this.#gate ??= this.#servers.use(new NameGate(this.namespace, rules, this.context));
      const ruleset = this.context.rulesetFor(rules);
      if (ruleset !== this.#ruleset) await this.#load(ruleset);
      this.#mayResolve = deniesByDefault(rules) ? (name) => allowsName(rules, name) : () => true;
      this.#gate?.setRules(rules);
    });
  }

  setOffline(offline: boolean): void {
    setGateway(this.namespace, offline ? undefined : this.context.plan.hostAddress);
    this.#offline = offline;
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
      await this.namespace.run(["nft", "-f", "-"], ruleset, loading.signal);
      this.#ruleset = ruleset;
    } finally {
      clearTimeout(timer);
      this.#loading = undefined;
    }
  }

  /** Waits its turn: the namespace's path names a descriptor, which the next slot may get. */
  #end(reuse: boolean): Promise<void> {
    this.#loading?.abort();
    return this.#ending ??= this.#lock.run("slot", async () => {
      this.#servers.dispose();
      if (reuse) await this.context.namespaces.put(this.namespace, this.#ruleset);
      else this.namespace[Symbol.dispose]();
      this.context.onRelease(this.index);
    });
  }
}
