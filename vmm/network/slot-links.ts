import { existsSync } from "node:fs";
import { GUEST_LINK } from "../../envd/wire.ts";
import { checked, cString, libcFunctions } from "../sys/libc.ts";
import { run } from "../sys/run.ts";
import type { AddressPlan } from "./address-plan.ts";
import { addAddress, addVeth, setDefaultRoute, setNeighbour, setUp, withoutIpv6Address } from "./link-messages.ts";
import type { NetworkNamespace } from "./namespace.ts";
import { Netlink } from "./netlink.ts";
import { TAP_NAME, UPLINK_NAME } from "./network.ts";

// Each veth is a link of its own, so all can share these.
const HOST_MAC = "02:b2:00:00:01:01";
const UPLINK_MAC = "02:b2:00:00:01:02";

/** The links in a slot's namespace form a group, which the kernel removes in one step. */
export const SLOT_LINK_GROUP = 1;
export const HAS_IPV6: boolean = existsSync("/proc/sys/net/ipv6");

const libc = libcFunctions({
  if_nametoindex: { parameters: ["buffer"], result: "u32" },
  open: { parameters: ["buffer", "i32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  ioctl: { parameters: ["i32", "u64", "u64"], result: "i32" },
  ioctlOnBuffer: { name: "ioctl", parameters: ["i32", "u64", "buffer"], result: "i32" },
});

const O_RDWR_CLOEXEC = 0o2000002;
const [TUNSETIFF, TUNSETPERSIST, TUNSETOWNER] = [0x400454can, 0x400454cbn, 0x400454ccn];
const NEW_TAP_WITHOUT_PACKET_INFO = 0x8000 | 0x2 | 0x1000;

/** Zero if the namespace that this thread is in has no such link. */
export function linkIndex(name: string): number {
  return libc().if_nametoindex(cString(name));
}

/**
 * Gives a namespace its tap and its veth. Neighbours are static, so that the first packet waits for no ARP.
 * They are replaced, not added: a stray packet for the address's former holder may have just made an entry.
 */
export function createLinks(namespace: NetworkNamespace, plan: AddressPlan, index: number, tapOwnerUid: number): void {
  const name = plan.linkName(index);
  const address = plan.slotAddress(index);
  using host = new Netlink("route");
  host.request(`add ${name}`, addVeth({ name, mac: HOST_MAC }, { name: UPLINK_NAME, mac: UPLINK_MAC }, namespace.fd));
  const link = linkIndex(name);
  host.request(
    `set ${name} up`,
    HAS_IPV6 ? withoutIpv6Address(link) : [],
    setUp(link, 0),
    addAddress(link, plan.hostAddress, address, 32),
    setNeighbour(link, address, UPLINK_MAC),
  );
  namespace.enter(() => {
    createTap(tapOwnerUid);
    const [uplink, tap] = [UPLINK_NAME, TAP_NAME].map(linkIndex);
    using slot = new Netlink("route");
    slot.request(
      "set a sandbox's links up",
      setUp(uplink, SLOT_LINK_GROUP),
      addAddress(uplink, address, plan.hostAddress, 32),
      setNeighbour(uplink, plan.hostAddress, HOST_MAC),
      setDefaultRoute(plan.hostAddress),
      setUp(tap, SLOT_LINK_GROUP, GUEST_LINK.gatewayMac),
      addAddress(tap, GUEST_LINK.gateway, GUEST_LINK.gateway, GUEST_LINK.prefixLength),
      setNeighbour(tap, GUEST_LINK.address, GUEST_LINK.mac),
    );
  });
}

/** With no gateway, packets for anyone but the host vanish. */
export function setGateway(namespace: NetworkNamespace, gateway: string | undefined): void {
  using slot = namespace.enter(() => new Netlink("route"));
  slot.request("set a sandbox's default route", setDefaultRoute(gateway));
}

/** Removes the links of namespaces that the kernel has not yet cleared away. */
export async function removeLinks(plan: AddressPlan): Promise<void> {
  const names = Deno.networkInterfaces().map(({ name }) => name).filter((name) => name.startsWith(plan.prefix));
  if (names.length === 0) return;
  const input = names.map((name) => `link delete ${name}\n`).join("");
  // The kernel may get to some of them first.
  await run(["ip", "-force", "-batch", "-"], { input }).catch((error) => {
    if (names.some(linkIndex)) throw error;
  });
}

function createTap(ownerUid: number): void {
  const fd = checked("open /dev/net/tun", libc().open(cString("/dev/net/tun"), O_RDWR_CLOEXEC));
  try {
    // struct ifreq { char name[16]; u16 flags; ... }
    const request = Buffer.alloc(40);
    request.write(TAP_NAME);
    request.writeUInt16LE(NEW_TAP_WITHOUT_PACKET_INFO, 16);
    checked("create a tap", libc().ioctlOnBuffer(fd, TUNSETIFF, request));
    checked("give a tap its owner", libc().ioctl(fd, TUNSETOWNER, BigInt(ownerUid)));
    checked("keep a tap", libc().ioctl(fd, TUNSETPERSIST, 1n));
  } finally {
    libc().close(fd);
  }
}
