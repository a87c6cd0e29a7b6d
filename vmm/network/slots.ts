import { SiteCertificates } from "../interception/authority.ts";
import { type AddressPlan, planAddresses } from "./address-plan.ts";
import type { DialContext } from "./dialer.ts";
import { DnsUpstream } from "./dns-upstream.ts";
import { anyContains, parseAddress, parseRange } from "./ipv4.ts";
import { type EmptyNamespace, NamespacePool } from "./namespace-pool.ts";
import { NetworkNamespace } from "./namespace.ts";
import {
  type CredentialSource,
  type EgressPolicy,
  type NetworkSlot,
  OPEN_EGRESS,
  type SlotSettings,
  type SlotSource,
} from "./network.ts";
import { isAddressDenied } from "./operator-policy.ts";
import { slotRuleset } from "./rulesets.ts";
import { SlotIndexes } from "./slot-indexes.ts";
import { createLinks } from "./slot-links.ts";
import { Slot, type SlotContext } from "./slot.ts";

/** The slots of one thread, which also serves their resolvers and gates. */
export class Slots implements SlotSource {
  readonly #live = new Map<number, Slot>();
  readonly #plan: AddressPlan;
  readonly #indexes: SlotIndexes;
  readonly #context: SlotContext;

  /** The namespaces of up to `idleNamespaces` ended VMs are kept for reuse. */
  constructor(settings: SlotSettings, idleNamespaces: number, credentials: CredentialSource) {
    const { instanceId, cidr, operator, offLimits, guestProxy, indexes } = settings;
    const hasOperatorProxy = guestProxy !== undefined;
    const plan = this.#plan = planAddresses(instanceId, cidr);
    this.#indexes = new SlotIndexes(plan, indexes);
    this.#context = {
      plan,
      ...dialContextOf(settings),
      hasOperatorProxy,
      certificates: new SiteCertificates(() => credentials.authority()),
      lookUpCredential: (owner, placeholder) => credentials.lookUpCredential(owner, placeholder),
      namespaces: new NamespacePool(idleNamespaces),
      rulesetFor: (rules) => slotRuleset(plan, offLimits, operator, rules, hasOperatorProxy),
      onRelease: (index) => {
        this.#live.delete(index);
        this.#indexes.free(index);
      },
    };
  }

  async createSlot(uidOf: (index: number) => number): Promise<NetworkSlot> {
    const index = this.#indexes.takeNext();
    const slot = this.#add(index, () => this.#context.namespaces.take());
    return await slot.start(OPEN_EGRESS, (namespace) => createLinks(namespace, this.#plan, index, uidOf(index)));
  }

  async adoptSlot(index: number, vmPid: number, policy: EgressPolicy): Promise<NetworkSlot> {
    this.#indexes.take(index);
    return await this.#add(index, () => ({ namespace: NetworkNamespace.ofProcess(vmPid) })).start(policy);
  }

  /** A namespace in which a VM runs stays as it is. */
  async releaseAll(): Promise<void> {
    this.#context.namespaces.close();
    await Promise.all([...this.#live.values()].map((slot) => slot.release()));
  }

  #add(index: number, open: () => EmptyNamespace): Slot {
    try {
      const slot = new Slot(index, open(), this.#context);
      this.#live.set(index, slot);
      return slot;
    } catch (error) {
      this.#indexes.free(index);
      throw error;
    }
  }
}

export function dialContextOf(
  { operator, offLimits, dnsServers, hiddenDomains, guestProxy }: SlotSettings,
): DialContext {
  const proxy = guestProxy && new URL(guestProxy.url);
  const exempt = guestProxy?.except ?? [];
  const exemptRanges = exempt.flatMap((entry) => parseRange(entry) ?? []);
  return {
    dns: new DnsUpstream(dnsServers, hiddenDomains),
    isForbidden: (address) => isAddressDenied(operator, address) || anyContains(offLimits, parseAddress(address)!),
    proxyFor(host): URL | undefined {
      const address = parseAddress(host);
      if (address !== undefined) return anyContains(exemptRanges, address) ? undefined : proxy;
      return exempt.some((domain) => `.${host}`.endsWith(`.${domain}`)) ? undefined : proxy;
    },
  };
}
