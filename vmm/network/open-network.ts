import type { Logger } from "pino";
import { GUEST_LINK } from "../../envd/wire.ts";
import { VmmError } from "../sys/errors.ts";
import { settleAll } from "../sys/settle.ts";
import { type AddressPlan, DEFAULT_SLOT_CIDR, planAddresses } from "./address-plan.ts";
import { DnsUpstream } from "./dns-upstream.ts";
import { HostFirewall } from "./host-firewall.ts";
import { type AddressRange, anyContains, parseAddress, parseRange } from "./ipv4.ts";
import { NetworkNamespace } from "./namespace.ts";
import { type Network, OPEN_EGRESS } from "./network.ts";
import { isAddressDenied, type OperatorPolicy, type OperatorSettings, parseOperatorPolicy } from "./operator-policy.ts";
import { slotRuleset } from "./rulesets.ts";
import { createLinks, linkExists, removeLinks } from "./slot-links.ts";
import { Slot, type SlotContext } from "./slot.ts";

export interface NetworkOptions extends OperatorSettings {
  instanceId: string;
  /** The slots' addresses on the host. Servers that share a host need ranges that do not overlap. */
  cidr?: string;
  /** Where guests' queries go. By default, the host's own servers. */
  dnsServers?: readonly string[];
  /** In lower case. Guests cannot look up these, or the names below them. */
  hiddenDomains?: readonly string[];
  log: Logger;
}

export async function openNetwork(options: NetworkOptions): Promise<Network> {
  const plan = planAddresses(options.instanceId, options.cidr ?? DEFAULT_SLOT_CIDR);
  const operator = parseOperatorPolicy(options);
  const offLimits = offLimitRanges(plan, operator);
  const slots = new Map<number, Slot>();
  const context: SlotContext = {
    plan,
    dns: new DnsUpstream(options.dnsServers, options.hiddenDomains),
    isForbidden: (address) => isAddressDenied(operator, address) || anyContains(offLimits, parseAddress(address)!),
    rulesetFor: (rules) => slotRuleset(plan, offLimits, operator, rules),
    onRelease: (index) => slots.delete(index),
  };
  const firewall = new HostFirewall(plan, operator, options.log);
  await firewall.install();
  let nextIndex = 0;

  /** Goes round, so that an address is not soon reused, and skips a slot that the kernel is still clearing away. */
  function freeIndex(): number {
    for (let tried = 0; tried < plan.slotCount; tried++) {
      const index = nextIndex;
      nextIndex = (nextIndex + 1) % plan.slotCount;
      if (!slots.has(index) && !linkExists(plan.linkName(index))) return index;
    }
    throw new VmmError("busy", `All ${plan.slotCount} addresses of the sandbox network are in use`);
  }

  async function openSlot(index: number, namespace: NetworkNamespace, prepare: (slot: Slot) => Promise<unknown>) {
    const slot = new Slot(index, namespace, context);
    slots.set(index, slot);
    try {
      await prepare(slot);
      slot.startResolver();
      return slot;
    } catch (error) {
      await slot.release();
      throw error;
    }
  }

  const releaseAll = () => Promise.all([...slots.values()].map((slot) => slot.release()));

  return {
    async createSlot(uidOf) {
      const index = freeIndex();
      const uid = uidOf(index);
      const namespace = NetworkNamespace.create();
      return await openSlot(
        index,
        namespace,
        (slot) => settleAll([createLinks(namespace, plan, index, uid), slot.setPolicy(OPEN_EGRESS)]),
      );
    },
    async adoptSlot(index, vmPid, policy) {
      return await openSlot(index, NetworkNamespace.ofProcess(vmPid), (slot) => slot.setPolicy(policy));
    },
    async detach() {
      await firewall.stopWatching();
      await releaseAll();
    },
    async stop() {
      await releaseAll();
      await removeLinks(plan);
      await firewall.remove();
    },
  };
}

/** What not even the operator's allowed ranges open: the other sandboxes, and the host's addresses as of now. */
function offLimitRanges(plan: AddressPlan, operator: OperatorPolicy): AddressRange[] {
  const hostAddresses = [...new Set(Deno.networkInterfaces().map(({ address }) => address))]
    .flatMap((address) => parseRange(address) ?? [])
    .filter(({ first }) => !anyContains(operator.allowedOnHost, first));
  return [plan.range, parseRange(`${GUEST_LINK.address}/${GUEST_LINK.prefixLength}`)!, ...hostAddresses];
}
