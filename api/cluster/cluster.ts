/** All that the rest of the API knows of other nodes. A server on its own is a cluster of one. */
import type { SandboxRow } from "../db/schema/index.ts";
import type { Peers } from "../sandboxes/peers.ts";
import type { SandboxLocator } from "../sandboxes/routing.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";
import type { Caller } from "../teams/teams.ts";
import type { VolumePeers } from "../volumes/shared-volumes.ts";
import type { HostReport } from "./report.ts";

/** A request that this node was given, and may pass on. */
export interface Call {
  method: string;
  /** With its query. */
  path: string;
  caller: Caller;
  headers: Record<string, string | undefined>;
  body(): Promise<string>;
}

/** A paused sandbox may move for a resume, and is taken from a lost node for a kill even if its state is lost too. */
export type Purpose = "resume" | "kill" | "other";

/** Where a call says what it will start. */
export interface Wanted {
  /** The field of its body that may name a template. */
  templateField: string;
  /** For the start of a build, whose size was given earlier. */
  buildId?: string;
}

export interface NodeState {
  id: string;
  status: "ready" | "draining" | "unhealthy";
  url?: string;
  seenAt?: Date;
  report: HostReport;
}

export interface Drained {
  moved: number;
  paused: number;
}

/** Each `to` method gives another node's answer, or undefined if the answer is this node's to give. */
export interface Cluster extends Peers, VolumePeers {
  /** Picks one node for the tasks that need only one. Now and then two may think that they are it. */
  readonly isFirst: boolean;
  /** Finds the sandboxes of every node. */
  readonly locator: SandboxLocator;

  /** Call it first. No sandbox is sent here until `serve`. */
  join(sandboxes: Sandboxes): Promise<void>;
  serve(): Promise<void>;
  /** For a server that is about to stop, and still listens. It never fails: what has not moved is paused next. */
  withdraw(options: { drain: boolean }): Promise<void>;
  /** The VMs run on, so the others must not give up on them. */
  detach(): Promise<void>;
  /** The paused sandboxes are free for any node at once. */
  stop(): Promise<void>;

  /** On whose behalf another node is calling. Undefined for a client's own request. */
  callerOf(headers: Call["headers"]): Caller | undefined;
  /** Whether a request's `brood-` headers are another node's. */
  isFromPeer(linkHeaders: Record<string, string>): boolean;
  /** For a call that starts a VM. */
  toBestNode(call: Call, wanted: Wanted): Promise<Response | undefined>;
  toOwner(call: Call, sandboxId: string, purpose: Purpose): Promise<Response | undefined>;
  toNode(call: Call, nodeId: string): Promise<Response | undefined>;
  /** The answers of the other nodes that run any of the sandboxes. One that does not answer is left out. */
  toOwners(call: Call, sandboxIds: string[]): Promise<Response[]>;
  /** Starts the child of a fork that another node had no room for. */
  startChild(call: Call): Promise<SandboxRow>;

  /** The same for all nodes of a database. */
  id(): Promise<string>;
  nodes(): Promise<NodeState[]>;
  /** Refuses new sandboxes, and moves the running ones to other nodes. */
  drain(): Promise<Drained>;
  undrain(): Promise<void>;
}

/** Where a node takes the children of forks on other nodes. It is no part of the public API. */
export const CHILDREN_PATH = "/cluster/children";
