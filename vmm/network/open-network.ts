import type { Logger } from "pino";
import { GUEST_LINK } from "../../envd/wire.ts";
import { VmmError } from "../errors.ts";
import { run } from "../sys/run.ts";
import { DEFAULT_SLOT_CIDR, planAddresses } from "./address-plan.ts";
import { formatRange } from "./ipv4.ts";
import { NetworkNamespace } from "./namespace.ts";
import { type Network, type NetworkSlot, TAP_NAME } from "./network.ts";
import { createLinks, linkExists, removeLinks, UPLINK_NAME } from "./slot-links.ts";

export interface NetworkOptions {
  instanceId: string;
  runDir?: string;
  /** The slots' addresses on the host. Servers that share a host need ranges that do not overlap. */
  cidr?: string;
  /** Exceptions to `deniedRanges`. */
  allowedRanges?: readonly string[];
  /** What no guest may reach. By default, the private and special-purpose ranges. */
  deniedRanges?: readonly string[];
  /** Where guests' queries go. By default, the host's own servers. */
  dnsServers?: readonly string[];
  log: Logger;
}

export async function openNetwork(options: NetworkOptions): Promise<Network> {
  const plan = planAddresses(options.instanceId, options.cidr ?? DEFAULT_SLOT_CIDR);
  const unreachable = ["unreachable", formatRange(plan.range)];
  await run(["ip", "route", "replace", ...unreachable]);
  const taken = new Set<number>();
  let nextIndex = 0;

  function takeIndex(): number {
    for (let tried = 0; tried < plan.slotCount; tried++) {
      const index = nextIndex;
      nextIndex = (nextIndex + 1) % plan.slotCount;
      if (taken.has(index) || linkExists(plan.linkName(index))) continue;
      taken.add(index);
      return index;
    }
    throw new VmmError("busy", `All ${plan.slotCount} addresses of the sandbox network are in use`);
  }

  function slotOf(index: number, namespace: NetworkNamespace): NetworkSlot {
    let released = false;
    return {
      index,
      namespacePath: namespace.path,
      guestAddress: plan.slotAddress(index),
      setPolicy: () => Promise.resolve(),
      release() {
        if (!released) taken.delete(index);
        released = true;
        namespace[Symbol.dispose]();
        return Promise.resolve();
      },
    };
  }

  return {
    async createSlot(uidOf) {
      const index = takeIndex();
      const namespace = NetworkNamespace.create();
      const slot = slotOf(index, namespace);
      try {
        await createLinks(namespace, plan, index, uidOf(index));
        await namespace.run(
          ["nft", "-f", "-"],
          `table ip slot {
            chain inbound {
              type nat hook prerouting priority dstnat
              iifname ${UPLINK_NAME} ip saddr ${plan.hostAddress} dnat to ${GUEST_LINK.address}
            }
            chain forward {
              type filter hook forward priority filter
              iifname ${TAP_NAME} ct direction original reject
            }
          }\n`,
        );
        return slot;
      } catch (error) {
        await slot.release();
        throw error;
      }
    },
    adoptSlot(index, vmPid) {
      const slot = slotOf(index, NetworkNamespace.ofProcess(vmPid));
      taken.add(index);
      return Promise.resolve(slot);
    },
    detach: () => Promise.resolve(),
    async stop() {
      await removeLinks(plan);
      await run(["ip", "route", "flush", "type", ...unreachable]);
    },
  };
}
