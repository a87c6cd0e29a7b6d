import type { AddressPlan } from "./address-plan.ts";
import { allowsName, deniesByDefault, type EgressRules, needsNameGate, parseEgressPolicy } from "./egress-policy.ts";
import { startResolver } from "./guest-resolver.ts";
import { type GateSurroundings, NameGate } from "./name-gate.ts";
import type { NetworkNamespace } from "./namespace.ts";
import type { EgressPolicy, NetworkSlot } from "./network.ts";

/** What all of a server's slots share. */
export interface SlotSurroundings extends GateSurroundings {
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
  #lastStep: Promise<unknown> = Promise.resolve();

  constructor(
    readonly index: number,
    private readonly namespace: NetworkNamespace,
    private readonly surroundings: SlotSurroundings,
  ) {
    this.namespacePath = namespace.path;
    this.guestAddress = surroundings.plan.slotAddress(index);
    this.#owned.defer(() => surroundings.onRelease(index));
    this.#owned.use(namespace);
  }

  /** Needs the namespace's links. */
  startResolver(): void {
    this.#owned.use(startResolver(this.namespace, this.surroundings.dns, (name) => this.#mayResolve(name)));
  }

  setPolicy(policy: EgressPolicy): Promise<void> {
    return this.#inTurn(async () => {
      const rules = parseEgressPolicy(policy);
      if (needsNameGate(rules)) this.#gate ??= this.#owned.use(new NameGate(this.namespace, rules, this.surroundings));
      const ruleset = this.surroundings.rulesetFor(rules);
      if (ruleset !== this.#ruleset) await this.namespace.run(["nft", "-f", "-"], ruleset);
      this.#ruleset = ruleset;
      this.#mayResolve = deniesByDefault(rules) ? (name) => allowsName(rules, name) : () => true;
      this.#gate?.setRules(rules);
    });
  }

  release(): Promise<void> {
    return this.#inTurn(() => this.#owned.dispose());
  }

  /** Release waits its turn too: the namespace's path names a descriptor, which the next slot may get. */
  #inTurn(step: () => void | Promise<void>): Promise<void> {
    const done = this.#lastStep.then(step);
    this.#lastStep = done.catch(() => {});
    return done;
  }
}
