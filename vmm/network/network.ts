/** The tap device in every slot's namespace. */
export const TAP_NAME = "tap0";
/** The slot's end of its veth. */
export const UPLINK_NAME = "uplink";

// What the server listens on inside each slot.
export const DNS_PORT = 53;
export const NAME_GATE_PORT = 1;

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
 * One VM's network namespace: a tap for the guest and a veth to the host. It is never mounted or reused: it lives
 * while this object or the VM's process holds it, so a crash leaks nothing.
 */
export interface NetworkSlot {
  /** Unique among this server's live slots. */
  readonly index: number;
  /** For `nsenter --net`. */
  readonly namespacePath: string;
  /** Where the host reaches every port of the guest. */
  readonly guestAddress: string;
  /** Replaces the policy atomically, for open connections too. A new slot has `OPEN_EGRESS`, at no cost. */
  setPolicy(policy: EgressPolicy): Promise<void>;
  /** Idempotent. */
  release(): Promise<void>;
}

export interface Network {
  /** Makes a slot. `uidOf` gives, for the slot's index, the user who may open its tap. */
  createSlot(uidOf: (index: number) => number): Promise<NetworkSlot>;
  /** Takes over the slot of a VM that an earlier server started. Call it before the first `createSlot`. */
  adoptSlot(index: number, vmPid: number, policy: EgressPolicy): Promise<NetworkSlot>;
  /** Leaves the host's rules in place, for the VMs that keep running. */
  detach(): Promise<void>;
  /** Removes the host's rules. */
  stop(): Promise<void>;
}
