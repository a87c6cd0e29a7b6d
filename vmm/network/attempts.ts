/** Connections that the kernel forwards or refuses by itself. A slot's rules count them in a set, which this reads. */
import { cString } from "../sys/libc.ts";
import { MAX_EGRESS_ENTRIES } from "./egress-log.ts";
import { formatAddress } from "./ipv4.ts";
import type { NetworkNamespace } from "./namespace.ts";
import { attribute, attributesIn, message, Netlink } from "./netlink.ts";

/** The kernel tells how long an element has left, which gives the time of its last attempt. */
const LIFETIME_SECONDS = 20 * 86_400;

export const ATTEMPTS_SET = `
  set attempts {
    type ipv4_addr . inet_proto . inet_service
    flags dynamic, timeout
    timeout ${LIFETIME_SECONDS}s
    size ${MAX_EGRESS_ENTRIES}
  }`;
export const COUNT_ATTEMPT =
  "ct state new meta l4proto { tcp, udp } update @attempts { ip daddr . meta l4proto . th dport counter }";
export const FORGET_ATTEMPTS = "flush set ip slot attempts\n";

// From linux/netfilter/nf_tables.h.
const GET_ELEMENTS = 10 << 8 | 13;
const DUMP = 0x300;
const IPV4_FAMILY = [2, 0, 0, 0];
const LIST = { table: 1, set: 2, elements: 3 };
const ELEMENT = { key: 1, expiration: 5, expression: 7 };
const [DATA_VALUE, EXPRESSION_DATA, COUNTER_PACKETS] = [1, 2, 2];
const TCP = 6;

export interface Attempts {
  address: string;
  port: number;
  protocol: "tcp" | "udp";
  count: number;
  lastAtMs: number;
}

/** All that the set holds. */
export function readAttempts(namespace: NetworkNamespace): Attempts[] {
  using netlink = namespace.enter(() => new Netlink("netfilter"));
  const names = [attribute(LIST.table, [...cString("slot")]), attribute(LIST.set, [...cString("attempts")])];
  return netlink.dump("list a sandbox's connections", message(GET_ELEMENTS, DUMP, IPV4_FAMILY, ...names))
    .flatMap((body) => attributesIn(at(body.subarray(IPV4_FAMILY.length), LIST.elements)))
    .map(([, element]) => {
      // Each part of the key takes four bytes.
      const key = at(element, ELEMENT.key, DATA_VALUE);
      const leftMs = Number(at(element, ELEMENT.expiration).readBigUInt64BE());
      return {
        address: formatAddress(key.readUInt32BE(0)),
        protocol: key[4] === TCP ? "tcp" : "udp",
        port: key.readUInt16BE(8),
        count: Number(at(element, ELEMENT.expression, EXPRESSION_DATA, COUNTER_PACKETS).readBigUInt64BE()),
        lastAtMs: Date.now() - (1000 * LIFETIME_SECONDS - leftMs),
      };
    });
}

function at(attributes: Buffer, ...path: number[]): Buffer {
  return path.reduce((outer, type) => new Map(attributesIn(outer)).get(type) ?? Buffer.alloc(0), attributes);
}
