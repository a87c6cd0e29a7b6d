import { existsSync } from "node:fs";
import { GUEST_LINK } from "../../envd/wire.ts";
import { cString, libcFunctions } from "../sys/libc.ts";
import { run } from "../sys/run.ts";
import type { AddressPlan } from "./address-plan.ts";
import type { NetworkNamespace } from "./namespace.ts";
import { TAP_NAME, UPLINK_NAME } from "./network.ts";

// Each veth is a link of its own, so all can share these.
const HOST_MAC = "02:b2:00:00:01:01";
const UPLINK_MAC = "02:b2:00:00:01:02";

const libc = libcFunctions({ if_nametoindex: { parameters: ["buffer"], result: "u32" } });

export function linkExists(name: string): boolean {
  return libc().if_nametoindex(cString(name)) !== 0;
}

/**
 * Gives a new namespace its tap and its veth. Neighbours are static, so that the first packet waits for no ARP.
 * They are replaced, not added: a stray packet for the address's former holder may have just made an entry.
 */
export async function createLinks(
  namespace: NetworkNamespace,
  plan: AddressPlan,
  index: number,
  tapOwnerUid: number,
): Promise<void> {
  const hasIpv6 = existsSync("/proc/sys/net/ipv6");
  namespace.enter(() => {
    Deno.writeTextFileSync("/proc/sys/net/ipv4/ip_forward", "1");
    if (hasIpv6) Deno.writeTextFileSync("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
  });
  const link = plan.linkName(index);
  const address = plan.slotAddress(index);
  await run(["ip", "-batch", "-"], {
    input: `
      link add ${link} address ${HOST_MAC} type veth peer name ${UPLINK_NAME} address ${UPLINK_MAC} netns ${namespace.path}
      ${hasIpv6 ? `link set ${link} addrgenmode none` : ""}
      link set ${link} up
      address add ${plan.hostAddress} peer ${address} dev ${link}
      neighbour replace ${address} lladdr ${UPLINK_MAC} dev ${link} nud permanent\n`,
  });
  await namespace.run(
    ["ip", "-batch", "-"],
    `
      link set ${UPLINK_NAME} up
      address add ${address} peer ${plan.hostAddress} dev ${UPLINK_NAME}
      neighbour replace ${plan.hostAddress} lladdr ${HOST_MAC} dev ${UPLINK_NAME} nud permanent
      route add default via ${plan.hostAddress}
      tuntap add ${TAP_NAME} mode tap user ${tapOwnerUid}
      link set ${TAP_NAME} address ${GUEST_LINK.gatewayMac} up
      address add ${GUEST_LINK.gateway}/${GUEST_LINK.prefixLength} dev ${TAP_NAME}
      neighbour replace ${GUEST_LINK.address} lladdr ${GUEST_LINK.mac} dev ${TAP_NAME} nud permanent\n`,
  );
}

/** Removes the links of namespaces that the kernel has not yet cleared away. */
export async function removeLinks(plan: AddressPlan): Promise<void> {
  const names = Deno.networkInterfaces().map(({ name }) => name).filter((name) => name.startsWith(plan.prefix));
  if (names.length === 0) return;
  const input = names.map((name) => `link delete ${name}\n`).join("");
  // The kernel may get to some of them first.
  await run(["ip", "-force", "-batch", "-"], { input }).catch((error) => {
    if (names.some(linkExists)) throw error;
  });
}
