/** The netlink messages that stand for a few `ip` commands. The numbers are those of linux/rtnetlink.h and its kin. */
import { cString } from "../sys/libc.ts";
import { attribute, message, u16, u32 } from "./netlink.ts";

const RTM = { newLink: 16, deleteLink: 17, newAddress: 20, newRoute: 24, newNeighbour: 28 };
const IFLA = { address: 1, name: 3, linkInfo: 18, afSpec: 26, group: 27, namespaceFd: 28 };
const [CREATE_NEW, CREATE_OR_REPLACE] = [0x600, 0x500];
const [AF_INET, AF_INET6] = [2, 10];
const IFF_UP = 1;

export interface LinkEnd {
  name: string;
  mac: string;
}

/** `ip link add NAME address MAC type veth peer name NAME address MAC netns FD` */
export function addVeth(own: LinkEnd, peer: LinkEnd, peerNamespaceFd: number): number[] {
  const [KIND, DATA, PEER] = [1, 2, 1];
  const named = ({ name, mac }: LinkEnd): number[][] => [attribute(IFLA.name, text(name)), macAttribute(mac)];
  const peerInfo = attribute(PEER, link(0), ...named(peer), attribute(IFLA.namespaceFd, u32(peerNamespaceFd)));
  const info = attribute(IFLA.linkInfo, attribute(KIND, text("veth")), attribute(DATA, peerInfo));
  return message(RTM.newLink, CREATE_NEW, link(0), ...named(own), info);
}

/** `ip link set LINK addrgenmode none` */
export function withoutIpv6Address(index: number): number[] {
  const [ADDR_GEN_MODE, NONE] = [8, 1];
  const mode = attribute(AF_INET6, attribute(ADDR_GEN_MODE, [NONE]));
  return message(RTM.newLink, 0, link(index), attribute(IFLA.afSpec, mode));
}

/** `ip link set LINK group GROUP [address MAC] up` */
export function setUp(index: number, group: number, mac?: string): number[] {
  return message(RTM.newLink, 0, link(index, IFF_UP), attribute(IFLA.group, u32(group)), mac ? macAttribute(mac) : []);
}

/** `ip link delete group GROUP` */
export function deleteGroup(group: number): number[] {
  return message(RTM.deleteLink, 0, link(0), attribute(IFLA.group, u32(group)));
}

/** `ip address add LOCAL peer PEER/PREFIX dev LINK`. On a subnet, a link is its own peer. */
export function addAddress(index: number, local: string, peer: string, prefixLength: number): number[] {
  const [PEER, LOCAL] = [1, 2];
  const ifaddrmsg = [AF_INET, prefixLength, 0, 0, ...u32(index)];
  return message(RTM.newAddress, CREATE_NEW, ifaddrmsg, attribute(LOCAL, ipv4(local)), attribute(PEER, ipv4(peer)));
}

/** `ip neighbour replace ADDRESS lladdr MAC dev LINK nud permanent` */
export function setNeighbour(index: number, address: string, mac: string): number[] {
  const [DESTINATION, LINK_ADDRESS, PERMANENT] = [1, 2, 0x80];
  const ndmsg = [AF_INET, 0, 0, 0, ...u32(index), ...u16(PERMANENT), 0, 0];
  const attributes = [attribute(DESTINATION, ipv4(address)), attribute(LINK_ADDRESS, macBytes(mac))];
  return message(RTM.newNeighbour, CREATE_OR_REPLACE, ndmsg, ...attributes);
}

/** `ip route replace default via GATEWAY`, or with no gateway `ip route replace blackhole default` */
export function setDefaultRoute(gateway: string | undefined): number[] {
  const [MAIN_TABLE, BOOT_PROTOCOL, UNICAST, BLACKHOLE, GATEWAY] = [254, 3, 1, 6, 5];
  const rtmsg = [AF_INET, 0, 0, 0, MAIN_TABLE, BOOT_PROTOCOL, 0, gateway ? UNICAST : BLACKHOLE, ...u32(0)];
  return message(RTM.newRoute, CREATE_OR_REPLACE, rtmsg, gateway ? attribute(GATEWAY, ipv4(gateway)) : []);
}

/** `conntrack --flush`, for a netfilter socket. */
export function flushConnections(): number[] {
  const [CONNTRACK, DELETE] = [1, 2];
  return message(CONNTRACK << 8 | DELETE, 0, u32(0));
}

/** struct ifinfomsg { u8 family, pad; u16 type; i32 index; u32 flags, change; } */
function link(index: number, flags = 0): number[] {
  return [0, index, flags, flags].flatMap(u32);
}

function macAttribute(mac: string): number[] {
  return attribute(IFLA.address, macBytes(mac));
}

function macBytes(mac: string): number[] {
  return mac.split(":").map((byte) => parseInt(byte, 16));
}

function ipv4(address: string): number[] {
  return address.split(".").map(Number);
}

function text(value: string): number[] {
  return [...cString(value)];
}
