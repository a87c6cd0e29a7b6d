import type { KeyPair } from "../interception/authority.ts";
import type { HeaderRules } from "../interception/header-rules.ts";
import type { LookUpCredential } from "../interception/header-values.ts";
import type { EgressEntry } from "./egress-log.ts";
import type { AddressRange } from "./ipv4.ts";
import type { NetworkNamespace } from "./namespace.ts";
import type { OperatorPolicy } from "./operator-policy.ts";
import type { SocksProxy } from "./proxies.ts";

/** The tap device in every slot's namespace. */
export const TAP_NAME = "tap0";
/** The slot's end of its veth. */
export const UPLINK_NAME = "uplink";

// What the server listens on inside each slot.
export const DNS_PORT = 53;
export const EGRESS_GATE_PORT = 1;
/** Closed, except to the few guests that the host serves something. */
export const HOST_SERVICE_PORT = 2;
export const VOLUME_GATE_PORT = 3;

/** The only port on which header rules apply. */
export const HTTPS_PORT = 443;
/** Those that go through the operator's proxy. */
export const WEB_PORTS: readonly number[] = [80, HTTPS_PORT];
/** Behind the operator's proxy, what a guest is told for a name that the host cannot look up. */
export const UNRESOLVED_ADDRESS = "198.18.0.5";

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
  /** They open nothing that the lists deny. */
  headerRules?: HeaderRules;
  /** Takes all the TCP that is allowed. */
  proxy?: SocksProxy;
  /** IPv4 addresses, which answer in place of the operator's servers. */
  dnsServers?: readonly string[];
}

/** What header rules need from the API's thread. */
export interface CredentialSource {
  authority(): Promise<KeyPair>;
  lookUpCredential: LookUpCredential;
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
  /** What the guest has tried since the last call. It works after the slot has ended, too. */
  takeEgress(): EgressEntry[];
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
  /** The operator's HTTP proxy for guests, and the domains and addresses that do not go through it. */
  guestProxy?: { url: string; except: readonly string[] };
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
  /** Throws an "invalid" `VmmError` if the policy names a proxy or DNS server that is closed to guests. */
  checkServers(policy: EgressPolicy): Promise<void>;
  /** Leaves the host's rules in place, for the VMs that keep running. */
  detach(): Promise<void>;
  /** Removes the host's rules. */
  stop(): Promise<void>;
}
