import { setTimeout as sleep } from "node:timers/promises";
import type { Manifest } from "../../vmm/index.ts";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import { runAllPeriodically } from "../../vmm/sys/periodic.ts";
import { untraced } from "../../vmm/sys/trace.ts";
import type { Database } from "../db/database.ts";
import { installation, type NodeFacts, type NodeReport, type SandboxRow } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import type { ChildLauncher } from "../sandboxes/peers.ts";
import type { SandboxLocator } from "../sandboxes/routing.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";
import type { Caller } from "../teams/teams.ts";
import type { NodeLink } from "../volumes/shared-volumes.ts";
import type { Call, Cluster, Drained, NodeState, Purpose, Wanted } from "./cluster.ts";
import { drainNode } from "./drain.ts";
import { Fence } from "./fence.ts";
import { acceptChild, spreadChildren } from "./forks.ts";
import { Link, linkHeaders } from "./link.ts";
import { clusterLocator } from "./locator.ts";
import { Membership, readMembers } from "./membership.ts";
import type { ThisNode } from "./node.ts";
import { findOwnership, responsiblePeer } from "./ownership.ts";
import { place } from "./placing.ts";
import { waitUntilReadable } from "./readable.ts";
import { forgetRetiredNodes, giveUpOnLostNodes } from "./reaper.ts";
import { hostReport } from "./report.ts";

const FENCE_CHECK_MS = 100;
const MAX_WARM_SNAPSHOTS = 64;
/** The lease of a server that exits for an upgrade, which must last until the next has started. */
const UPGRADE_LEASE_MS = 600_000;

export interface ClusterOptions extends Omit<ThisNode, "sandboxes" | "membership" | "link"> {
  /** Where the other nodes reach this one. */
  url: string;
  leaseMs: number;
  leaseDb: Database;
  facts(): NodeFacts;
}

/** Servers that share a database and a bucket. The database is all their coordination; see docs/cluster.md. */
export class SharedCluster implements Cluster {
  readonly isShared = true;
  locator!: SandboxLocator;
  #node!: ThisNode;
  #tasks?: AsyncDisposable;
  #isServing = false;
  #warmSnapshotIds: string[] = [];
  readonly #drains = new KeyedLock();

  constructor(private readonly options: ClusterOptions) {}

  get isFirst(): boolean {
    return this.#node.membership.isFirst;
  }

  /** Takes a lease, and keeps it from then on. */
  async join(sandboxes: Sandboxes): Promise<void> {
    const { leaseDb, host, log } = this.options;
    const report = (): NodeReport => ({
      ...hostReport(host, sandboxes, this.options.facts()),
      isServing: this.#isServing,
      warmSnapshotIds: this.#warmSnapshotIds,
    });
    const membership = new Membership(leaseDb, { ...this.options, report });
    const node = this.#node = { ...this.options, sandboxes, membership, link: new Link(membership) };
    this.locator = clusterLocator(node);
    await membership.refuseTwin();
    await membership.renew();
    const fence = new Fence(node);
    this.#tasks = runAllPeriodically(log, [
      ["renew the node's lease", membership.renewalIntervalMs, () => membership.renew()],
      ["fence the sandboxes", FENCE_CHECK_MS, () => fence.enforce()],
      ["give up on lost nodes", membership.renewalIntervalMs, () => giveUpOnLostNodes(node)],
      ["forget retired nodes", 60_000, () => membership.isFirst && forgetRetiredNodes(node)],
    ]);
  }

  serve(): Promise<void> {
    this.#isServing = true;
    return this.#node.membership.renew();
  }

  async withdraw(options: { drain: boolean }): Promise<void> {
    const { membership, log } = this.#node;
    this.#isServing = false;
    try {
      await membership.renew();
      if (!options.drain) return;
      // Until the others have heard, they send traffic here for the sandboxes that have left.
      const heard = sleep(1.5 * membership.renewalIntervalMs);
      log.info(await this.#moveAll(), "Drained this node");
      await heard;
    } catch (err) {
      log.warn({ err }, "Cannot hand this node's work to the others");
    }
  }

  detach(): Promise<void> {
    return this.#leave(UPGRADE_LEASE_MS);
  }

  stop(): Promise<void> {
    return this.#leave(0);
  }

  async prepareToStart(snapshotId: string): Promise<void> {
    if (!this.#warmSnapshotIds.includes(snapshotId)) await waitUntilReadable(this.#node, snapshotId);
    this.#warmSnapshotIds = [...new Set([snapshotId, ...this.#warmSnapshotIds])].slice(0, MAX_WARM_SNAPSHOTS);
  }

  childLauncher(parent: Manifest): ChildLauncher {
    return spreadChildren(this.#node, parent);
  }

  startChild(call: Call): Promise<SandboxRow> {
    return acceptChild(this.#node, call);
  }

  callerOf(headers: Call["headers"]): Caller | undefined {
    return this.#node.link.callerOf(headers);
  }

  isFromPeer(linkHeaders: Record<string, string>): boolean {
    return this.#node.link.hopsOf(linkHeaders) > 0;
  }

  toBestNode(call: Call, wanted: Wanted): Promise<Response | undefined> {
    return place(this.#node, call, wanted);
  }

  async toOwner(call: Call, sandboxId: string, purpose: Purpose): Promise<Response | undefined> {
    const { db, sandboxes, link, membership } = this.#node;
    // It may be on its way to another node.
    await sandboxes.settled(sandboxId);
    membership.requireLease();
    const found = sandboxes.running.machineOf(sandboxId) ? undefined : await findOwnership(db, sandboxId);
    if (found?.row.teamId !== call.caller.teamId) return undefined;
    const peer = await responsiblePeer(this.#node, found, purpose, link.hopsOf(call.headers));
    return peer && link.forward(peer, call);
  }

  async toOwners(call: Call, sandboxIds: string[]): Promise<Response[]> {
    const { sandboxes, link, membership } = this.#node;
    if (link.hopsOf(call.headers) > 0) return [];
    const found = await sandboxes.queries.runningAmong(call.caller.teamId, sandboxIds);
    const owners = membership.peers.filter(({ id, isLive }) => isLive && found.some(({ nodeId }) => nodeId === id));
    const answers = await Promise.allSettled(owners.map((peer) => link.forward(peer, call)));
    return answers.flatMap((answer) => answer.status === "fulfilled" && answer.value.ok ? [answer.value] : []);
  }

  async toNode(call: Call, id: string): Promise<Response | undefined> {
    const peer = (await readMembers(this.#node.db)).find((member) => member.id === id);
    if (!peer || id === this.#node.nodeId) return undefined;
    if (!peer.isLive) throw new ApiError("conflict", `The node ${id} is down or cut off`);
    return this.#node.link.forward(peer, call);
  }

  async linkTo(nodeId: string, given: Record<string, string> = {}): Promise<NodeLink | undefined> {
    const { db, link, membership } = this.#node;
    membership.requireLease();
    const peer = (await readMembers(db)).find(({ id, isLive }) => id === nodeId && isLive);
    return peer && { url: peer.url, headers: linkHeaders(peer, link.hopsOf(given)) };
  }

  async id(): Promise<string> {
    return (await this.options.db.select().from(installation))[0].id;
  }

  async nodes(): Promise<NodeState[]> {
    return (await readMembers(this.#node.db)).map(({ id, url, seenAt, report, isLive, isDrained, isGivenUp }) => ({
      ...{ id, url, seenAt },
      status: !isLive ? "unhealthy" : isDrained || !report.isServing ? "draining" : "ready",
      report: isGivenUp ? { ...report, sandboxCount: 0, used: { vcpus: 0, memoryMiB: 0 } } : report,
    }));
  }

  async drain(): Promise<Drained> {
    await this.#node.membership.setDrained(true);
    return await this.#moveAll();
  }

  undrain(): Promise<void> {
    return this.#node.membership.setDrained(false);
  }

  #moveAll(): Promise<Drained> {
    return untraced(() => this.#drains.run("drain", () => drainNode(this.#node)));
  }

  async #leave(leaseMs: number): Promise<void> {
    const { membership, log } = this.#node;
    await this.#tasks?.[Symbol.asyncDispose]();
    this.#isServing = false;
    await membership.renew(leaseMs).catch((err) => log.warn({ err }, "Cannot tell the other nodes"));
  }
}
