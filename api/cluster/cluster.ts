/** Servers that share a database and a bucket. The database is all their coordination; see docs/cluster.md. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Manifest } from "../../vmm/snapshots/manifest.ts";
import { runPeriodically } from "../../vmm/sys/periodic.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import type { SandboxLocator } from "../proxy/locator.ts";
import type { Router } from "../router.ts";
import type { Plan } from "../sandboxes/create.ts";
import type { Services } from "../services.ts";
import { drain } from "./drain.ts";
import { Fence } from "./fence.ts";
import { childLauncher } from "./forks.ts";
import { clusterRoutes } from "./forwarding.ts";
import { Link } from "./link.ts";
import { clusterLocator } from "./locator.ts";
import { Membership } from "./membership.ts";
import { waitUntilReadable } from "./reach.ts";
import { giveUpOnLostNodes } from "./reaper.ts";
import { hostReport } from "./report.ts";
import type { Publisher } from "./store/publisher.ts";

const FENCE_CHECK_MS = 100;
const MAX_WARM_SNAPSHOTS = 64;
/** The lease of a server that exits for an upgrade, which must last until the next has started. */
const UPGRADE_LEASE_MS = 600_000;

export type ClusterServices = Services & { cluster: Cluster };

export interface ClusterOptions {
  /** Where the other nodes reach this one. */
  url: string;
  leaseMs: number;
  publisher: Publisher;
}

/** This node's part in a cluster. */
export class Cluster {
  readonly publisher: Publisher;
  readonly membership: Membership;
  readonly link: Link;
  readonly #services: ClusterServices;
  readonly #tasks = new AsyncDisposableStack();
  #isServing = false;
  #warmSnapshotIds: string[] = [];

  private constructor(services: Services, { url, leaseMs, publisher }: ClusterOptions) {
    const { db, host, nodeId } = services;
    const report = () => ({
      ...hostReport(host),
      isServing: this.#isServing,
      warmSnapshotIds: this.#warmSnapshotIds,
    });
    this.#services = { ...services, cluster: this };
    this.publisher = publisher;
    this.membership = new Membership(db, { nodeId, url, leaseMs, report });
    this.link = new Link(this.membership);
  }

  /** Takes a lease, and keeps it from then on. No sandbox is sent here until `serve`. */
  static async join(services: Services, options: ClusterOptions): Promise<Cluster> {
    const cluster = new Cluster(services, options);
    const { membership } = cluster;
    await membership.refuseTwin();
    await membership.renew();
    const fence = new Fence(services, membership);
    const start = (name: string, intervalMs: number, work: () => unknown) =>
      cluster.#tasks.use(runPeriodically(name, intervalMs, services.log, work));
    start("renew the node's lease", membership.renewalIntervalMs, () => membership.renew());
    start("fence the sandboxes", FENCE_CHECK_MS, () => fence.tend());
    start("give up on lost nodes", membership.renewalIntervalMs, () => giveUpOnLostNodes(services, membership));
    return cluster;
  }

  /** Goes in front of the API's own routes. */
  routes(): Router {
    return clusterRoutes(this.#services);
  }

  locator(local: SandboxLocator): SandboxLocator {
    return clusterLocator(this.#services, local);
  }

  childLauncher(plan: Plan, manifest: Manifest): () => Promise<SandboxRow> {
    return childLauncher(this.#services, plan, manifest);
  }

  /** Call it before starting a VM from a snapshot that another node may have taken. */
  async prepareToStart(snapshotId: string): Promise<void> {
    if (!this.#warmSnapshotIds.includes(snapshotId)) await waitUntilReadable(this.#services, snapshotId);
    this.#warmSnapshotIds = [...new Set([snapshotId, ...this.#warmSnapshotIds])].slice(0, MAX_WARM_SNAPSHOTS);
  }

  /** Invites sandboxes. */
  serve(): Promise<void> {
    this.#isServing = true;
    return this.membership.renew();
  }

  /** For a server that is about to stop, and still listens. It never fails: what has not moved is paused next. */
  async withdraw(options: { drain: boolean }): Promise<void> {
    const { log } = this.#services;
    this.#isServing = false;
    try {
      await this.membership.renew();
      if (!options.drain) return;
      // Until the others have heard, they send traffic here for the sandboxes that have left.
      const heard = sleep(1.5 * this.membership.renewalIntervalMs);
      log.info(await drain(this.#services), "Drained this node");
      await heard;
    } catch (err) {
      log.warn({ err }, "Cannot hand this node's work to the others");
    }
  }

  /** The VMs run on, so the others must not give up on them. */
  detach(): Promise<void> {
    return this.#leave(UPGRADE_LEASE_MS);
  }

  /** The paused sandboxes are free for any node at once. */
  stop(): Promise<void> {
    return this.#leave(0);
  }

  async #leave(leaseMs: number): Promise<void> {
    await this.#tasks.disposeAsync();
    this.#isServing = false;
    await this.membership.renew(leaseMs).catch((err) =>
      this.#services.log.warn({ err }, "Cannot tell the other nodes")
    );
  }
}
