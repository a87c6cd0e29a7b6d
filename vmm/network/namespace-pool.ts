import { deleteGroup, flushConnections } from "./link-messages.ts";
import { NetworkNamespace } from "./namespace.ts";
import { Netlink } from "./netlink.ts";
import { TAP_NAME } from "./network.ts";
import { MAX_GUEST_CONNECTIONS, PACKETS_PER_SECOND } from "./rulesets.ts";
import { HAS_IPV6, SLOT_LINK_GROUP } from "./slot-links.ts";

/** A namespace with no links. */
export interface EmptyNamespace {
  namespace: NetworkNamespace;
  /** The rules that it holds, if their limits are as good as new. */
  ruleset?: string;
}

/**
 * Keeps the namespaces of ended VMs for the next ones, which saves making each, loading its rules and tearing it down.
 * Only the namespace and its rules are kept. Links, addresses and the uid are new for each VM.
 */
export class NamespacePool {
  readonly #idle: (EmptyNamespace & { limitsRefilledAtMs: number })[] = [];

  constructor(private capacity: number) {}

  take(): EmptyNamespace {
    const idle = this.#idle.shift();
    if (!idle) return { namespace: createNamespace() };
    return idle.limitsRefilledAtMs <= performance.now() ? idle : { namespace: idle.namespace };
  }

  /** Takes a namespace in which no process is left. One that cannot be emptied is let go. */
  async put(namespace: NetworkNamespace, ruleset: string | undefined): Promise<void> {
    const packets = this.#idle.length < this.capacity ? await empty(namespace).catch(() => undefined) : undefined;
    if (packets === undefined || this.#idle.length >= this.capacity) return namespace[Symbol.dispose]();
    // Each packet took at most one token from each rate, and one place in the count of connections.
    const refillMs = packets < MAX_GUEST_CONNECTIONS / 4 ? 1000 * packets / PACKETS_PER_SECOND : Infinity;
    this.#idle.push({ namespace, ruleset, limitsRefilledAtMs: performance.now() + refillMs });
  }

  close(): void {
    this.capacity = 0;
    for (const { namespace } of this.#idle.splice(0)) namespace[Symbol.dispose]();
  }
}

function createNamespace(): NetworkNamespace {
  const namespace = NetworkNamespace.create();
  try {
    namespace.enter(() => {
      Deno.writeTextFileSync("/proc/sys/net/ipv4/ip_forward", "1");
      // What TCP learns of one guest must not be applied to the next, which has the same address.
      Deno.writeTextFileSync("/proc/sys/net/ipv4/tcp_no_metrics_save", "1");
      if (HAS_IPV6) Deno.writeTextFileSync("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
    });
    return namespace;
  } catch (error) {
    namespace[Symbol.dispose]();
    throw error;
  }
}

/** Removes the links, and with them routes, neighbours, queues and counters. Gives how many packets the guest sent. */
async function empty(namespace: NetworkNamespace): Promise<number> {
  const read = (name: string): string => namespace.enter(() => Deno.readTextFileSync(`/proc/thread-self/net/${name}`));
  const packets = Number(new RegExp(`${TAP_NAME}: *\\d+ +(\\d+)`).exec(read("dev"))?.[1] ?? Infinity);
  using route = namespace.enter(() => new Netlink("route"));
  using netfilter = namespace.enter(() => new Netlink("netfilter"));
  await route.requestInPool("remove a sandbox's links", deleteGroup(SLOT_LINK_GROUP));
  await netfilter.requestInPool("forget a sandbox's connections", flushConnections());
  // A closed socket can linger with bytes to send, and a fragment waits for the rest of its packet.
  if (/(inuse|tw) [1-9]/.test(read("sockstat"))) throw new Error("The namespace still holds a guest's data");
  return packets;
}
