import { eq, getTableColumns, ne, type SQL, sql } from "drizzle-orm";
import { setTimeout as sleep } from "node:timers/promises";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import type { Database } from "../db/database.ts";
import { type NodeReport, type NodeRow, nodes } from "../db/schema/index.ts";
import { tryAgain } from "../errors.ts";

/** A node gives up its lease this early, to have frozen its VMs before anyone else sees it lapse. */
const TRUSTED_FRACTION = 0.8;
const RENEWALS_PER_LEASE = 6;

export interface Member extends NodeRow {
  /** Its lease had not lapsed when the row was read. */
  isLive: boolean;
}

export const HOLDS_LEASE: SQL<boolean> = sql<boolean>`${nodes.leaseUntil} > now()`;

export function readMembers(db: Database, which?: SQL): Promise<Member[]> {
  return db.select({ ...getTableColumns(nodes), isLive: HOLDS_LEASE }).from(nodes).where(which).orderBy(nodes.id);
}

export interface MembershipOptions {
  nodeId: string;
  url: string;
  leaseMs: number;
  report(): NodeReport;
}

/** This node's lease, and what it last heard of the others. No two machines' clocks are ever compared. */
export class Membership {
  /** As of the last renewal. Renew once before anything else. */
  self!: Member;
  peers: Member[] = [];
  /** By this process's monotonic clock, like the next. */
  #trustedUntilMs = 0;
  #unbrokenSinceMs = 0;
  readonly #gone = new Map<string, AbortController>();
  readonly #turns = new KeyedLock();

  constructor(private readonly db: Database, private readonly options: MembershipOptions) {}

  get leaseMs(): number {
    return this.options.leaseMs;
  }

  get renewalIntervalMs(): number {
    return this.leaseMs / RENEWALS_PER_LEASE;
  }

  get holdsLease(): boolean {
    return performance.now() < this.#trustedUntilMs;
  }

  /** For how long the database has been within reach. */
  get unbrokenMs(): number {
    return this.holdsLease ? performance.now() - this.#unbrokenSinceMs : 0;
  }

  get isFirst(): boolean {
    return this.peers.every((peer) => !peer.isLive || peer.id > this.self.id);
  }

  /** Aborts when the cluster gives that node up, and with it the sandboxes that ran there. */
  goneSignal(peerId: string): AbortSignal {
    const controller = this.#gone.get(peerId) ?? new AbortController();
    this.#gone.set(peerId, controller);
    return controller.signal;
  }

  /** Two servers with one id would each take the other's sandboxes for lost. Call it before the first renewal. */
  async refuseTwin(): Promise<void> {
    const { nodeId, url } = this.options;
    const read = async (): Promise<Member | undefined> => (await readMembers(this.db, eq(nodes.id, nodeId))).at(0);
    const before = await read();
    if (!before?.isLive || !before.report.isServing || before.url === url) return;
    // It may be our own former self, which crashed at another address.
    await sleep(2 * this.renewalIntervalMs);
    if ((await read())?.seenAt.getTime() === before.seenAt.getTime()) return;
    throw new Error(`The node at ${before.url} also has the id ${nodeId}. Start each node on an empty data directory.`);
  }

  requireLease(): void {
    if (this.holdsLease) return;
    const message = "This node cannot reach the database. Its sandboxes are frozen until it can.";
    throw tryAgain(message, "database_unavailable");
  }

  /** A `leaseMs` of zero gives the lease up. */
  renew(leaseMs: number = this.leaseMs): Promise<void> {
    return this.#turns.run("renewal", () => this.#renew(leaseMs));
  }

  async setDrained(isDrained: boolean): Promise<void> {
    await this.db.update(nodes).set({ isDrained }).where(eq(nodes.id, this.self.id));
    await this.renew();
  }

  async #renew(leaseMs: number): Promise<void> {
    const { nodeId, url } = this.options;
    const report = this.options.report();
    const leaseUntil = sql`now() + ${leaseMs} * interval '1 millisecond'`;
    const news = { url, report, seenAt: sql`now()`, leaseUntil, isGivenUp: false };
    // The database's lease starts later than this, so ours ends sooner.
    const sentAtMs = performance.now();
    const [self] = await this.db.insert(nodes).values({ id: nodeId, linkSecret: randomSecret(), ...news })
      .onConflictDoUpdate({ target: nodes.id, set: news }).returning();
    if (!this.holdsLease) this.#unbrokenSinceMs = performance.now();
    this.#trustedUntilMs = sentAtMs + leaseMs * TRUSTED_FRACTION;
    this.self = { ...self, isLive: true };
    this.peers = await readMembers(this.db, ne(nodes.id, nodeId));
    for (const { id } of this.peers.filter((peer) => peer.isGivenUp)) {
      this.#gone.get(id)?.abort();
      this.#gone.delete(id);
    }
  }
}
