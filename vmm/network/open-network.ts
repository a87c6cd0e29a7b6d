import type { Logger } from "pino";
import { GUEST_LINK } from "../../envd/wire.ts";
import { type AddressPlan, DEFAULT_SLOT_CIDR, planAddresses } from "./address-plan.ts";
import { permittedAddresses } from "./dialer.ts";
import { HostFirewall } from "./host-firewall.ts";
import { type AddressRange, anyContains, parseRange } from "./ipv4.ts";
import type { CredentialSource, Network, SlotSettings } from "./network.ts";
import { type OperatorPolicy, type OperatorSettings, parseOperatorPolicy } from "./operator-policy.ts";
import { parseProxyAddress } from "./proxies.ts";
import { SlotIndexes } from "./slot-indexes.ts";
import { removeLinks } from "./slot-links.ts";
import { dialContextOf, Slots } from "./slots.ts";

const LOOKUP_TIMEOUT_MS = 10_000;

export interface NetworkOptions extends OperatorSettings {
  instanceId: string;
  /** The slots' addresses on the host. Servers that share a host need ranges that do not overlap. */
  cidr?: string;
  /** Where guests' queries go. By default, the host's own servers. */
  dnsServers?: readonly string[];
  /** In lower case. Guests cannot look up these, or the names below them. */
  hiddenDomains?: readonly string[];
  guestProxy?: SlotSettings["guestProxy"];
  credentials: CredentialSource;
  log: Logger;
}

export async function openNetwork(options: NetworkOptions): Promise<Network> {
  const { instanceId, cidr = DEFAULT_SLOT_CIDR, dnsServers, hiddenDomains, guestProxy } = options;
  const plan = planAddresses(instanceId, cidr);
  const operator = parseOperatorPolicy(options);
  const offLimits = offLimitRanges(plan, operator);
  const slotSettings = {
    instanceId,
    cidr,
    operator,
    offLimits,
    dnsServers,
    hiddenDomains,
    guestProxy,
    indexes: SlotIndexes.newMemory(plan),
  };
  const slots = new Slots(slotSettings, 0, options.credentials);
  const dialing = dialContextOf(slotSettings);
  const firewall = new HostFirewall(plan, operator, options.log);
  await firewall.install();

  return {
    slotSettings,
    createSlot: (uidOf) => slots.createSlot(uidOf),
    adoptSlot: (index, vmPid, policy) => slots.adoptSlot(index, vmPid, policy),
    async checkServers({ proxy, dnsServers = [] }) {
      const servers = [...dnsServers.map((host) => ({ host })), ...proxy ? [parseProxyAddress(proxy.address)] : []];
      for (const server of servers) await permittedAddresses(dialing, server, AbortSignal.timeout(LOOKUP_TIMEOUT_MS));
    },
    async detach() {
      await firewall.stopWatching();
      await slots.releaseAll();
    },
    async stop() {
      await slots.releaseAll();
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
