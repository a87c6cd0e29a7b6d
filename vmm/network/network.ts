import type { AddressRange } from "./ipv4.ts";
import type { NetworkNamespace } from "./namespace.ts";
import type { OperatorPolicy } from "./operator-policy.ts";

/** The tap device in every slot's namespace. */
export const TAP_NAME = "tap0";
/** The slot's end of its veth. */
export const UPLINK_NAME = "uplink";

// What the server listens on inside each slot.
export const DNS_PORT = 53;
export const NAME_GATE_PORT = 1;
/** Closed, except to the few guests that the host serves something. */
export const HOST_SERVICE_PORT = 2;
export const VOLUME_GATE_PORT = 3;

/** Each shared volume of a guest has two of the gateway's ports, which lead to the volume gate. */
export const FIRST_VOLUME_PORT = 900;
export const MAX_SHARED_MOUNTS = 16;

/** What a guest may reach, within what the operator allows. An `allowOut` match beats a `denyOut` match. */
export interface EgressPolicy {
  /** False denies all that `allowOut` does not name. */
  internet: boolean;
  /** Addresses, CIDRs and domain patterns such as `*.example.com`. */
  allowOut: readonly string[];
  /** Addresses and CIDRs. */
  denyOut: readonly string[];
}

export const OPEN_EGRESS: EgressPolicy = { internet: true, allowOut: [], denyOut: [] };
export const NO_EGRESS: EgressPolicy = { internet: false, allowOut: [], denyOut: [] };

/**
 * One VM's network namespace: a tap for the guest and a veth to the host. It is never mounted: it lives
 * while the server or the VM's process holds it, so a crash leaks nothing.
 */
export interface NetworkSlot {
  /** Unique among this server's live slots. */
  readonly index: number;
  readonly namespace: NetworkNamespace;
  /** For `nsenter --net`. */
  readonly namespacePath: string;
  /** Where the host reaches every port of the guest. */
  readonly guestAddress: string;
  /** Replaces the policy atomically, for open connections too. A new slot has `OPEN_EGRESS`, at no cost. */
  setPolicy(policy: EgressPolicy): Promise<void>;
  /** While offline the guest can only answer the host, and no name resolves. Cheaper than a change of policy. */
  setOffline(offline: boolean): void;
  /** Makes `recycle` discard the namespace. */
  preventReuse(): void;
  /** Lets go of the namespace, which a VM may still be using. Idempotent, like `recycle`. */
  release(): Promise<void>;
  /** Ends a slot whose VM is gone. Its namespace may serve another, once nothing of this one is left in it. */
  recycle(): Promise<void>;
}

/** All that a thread needs to make slots of its own. It can be sent in a message. */
export interface SlotSettings {
  instanceId: string;
  cidr: string;
  operator: OperatorPolicy;
  offLimits: AddressRange[];
  dnsServers?: readonly string[];
  hiddenDomains?: readonly string[];
  /** For `SlotIndexes`. */
  indexes: SharedArrayBuffer;
}

export interface SlotSource {
  /** Makes a slot. `uidOf` gives, for the slot's index, the user who may open its tap. */
  createSlot(uidOf: (index: number) => number): Promise<NetworkSlot>;
  /** Takes over the slot of a VM that an earlier server started. Call it before the first `createSlot`. */
  adoptSlot(index: number, vmPid: number, policy: EgressPolicy): Promise<NetworkSlot>;
}

export interface Network extends SlotSource {
  readonly slotSettings: SlotSettings;
  /** Leaves the host's rules in place, for the VMs that keep running. */
  detach(): Promise<void>;
  /** Removes the host's rules. */
  stop(): Promise<void>;
}
