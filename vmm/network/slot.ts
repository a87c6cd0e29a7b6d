import { KeyedLock } from "../sys/keyed-lock.ts";
import type { AddressPlan } from "./address-plan.ts";
import { allowsName, deniesByDefault, type EgressRules, needsNameGate, parseEgressPolicy } from "./egress-policy.ts";
import { startResolver } from "./guest-resolver.ts";
import { type GateContext, NameGate } from "./name-gate.ts";
import type { NetworkNamespace } from "./namespace.ts";
import type { EgressPolicy, NetworkSlot } from "./network.ts";

/** What all of a server's slots share. */
export interface SlotContext extends GateContext {
  plan: AddressPlan;
  rulesetFor(rules: EgressRules): string;
  onRelease(index: number): void;
}

/** Owns a namespace, and the three things in it that enforce a policy: rules, a resolver and a name gate. */
export class Slot implements NetworkSlot {
  readonly namespacePath: string;
  readonly guestAddress: string;
  readonly #owned = new DisposableStack();
  #ruleset: string | undefined;
  #mayResolve: (name: string) => boolean = () => false;
  #gate: NameGate | undefined;
  readonly #lock = new KeyedLock();

  constructor(
    readonly index: number,
    private readonly namespace: NetworkNamespace,
    private readonly context: SlotContext,
  ) {
    this.namespacePath = namespace.path;
    this.guestAddress = context.plan.slotAddress(index);
    this.#owned.defer(() => context.onRelease(index));
    this.#owned.use(namespace);
  }

  /** Needs the namespace's links. */
  startResolver(): void {
    this.#owned.use(startResolver(this.namespace, this.context.dns, (name) => this.#mayResolve(name)));
  }

  setPolicy(policy: EgressPolicy): Promise<void> {
    return this.#lock.run("slot", async () => {
      const rules = parseEgressPolicy(policy);
      if (needsNameGate(rules)) this.#gate ??= this.#owned.use(new NameGate(this.namespace, rules, this.context));
      const ruleset = this.context.rulesetFor(rules);
      if (ruleset !== this.#ruleset) await this.namespace.run(["nft", "-f", "-"], ruleset);
      this.#ruleset = ruleset;
      this.#mayResolve = deniesByDefault(rules) ? (name) => allowsName(rules, name) : () => true;
      this.#gate?.setRules(rules);
    });
  }

  /** Waits its turn too: the namespace's path names a descriptor, which the next slot may get. */
  release(): Promise<void> {
    return this.#lock.run("slot", () => Promise.resolve(this.#owned.dispose()));
  }
}
