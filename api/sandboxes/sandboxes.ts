import type { SQL } from "drizzle-orm";
import { EventEmitter } from "node:events";
import pMap from "p-map";
import type { Logger } from "pino";
import type { Host, Manifest, UsageSample } from "../../vmm/index.ts";
import { Gate } from "../../vmm/sys/gate.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { Builds } from "../builds/builds.ts";
import { type Database, isOutage } from "../db/database.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError, tryAgain } from "../errors.ts";
import { type Extension, requireExtension } from "../extension/extension.ts";
import type { Quotas } from "../teams/quotas.ts";
import type { TaggedSnapshot } from "../templates/catalogue.ts";
import { parseNewRef } from "../templates/names.ts";
import type { Templates } from "../templates/templates.ts";
import type { Volumes } from "../volumes/volumes.ts";
import { type Context, type Live, requireAlive, requireOwn, requireRunning } from "./context.ts";
import { createSandbox } from "./create.ts";
import { extendDeadline, moveDeadline, requireDeadline } from "./deadline.ts";
import { patchMetadata, setRetention } from "./edit.ts";
import { endSandbox, killSandbox } from "./end.ts";
import type { SandboxEvents } from "./events.ts";
import { Families } from "./families.ts";
import { resizeSandbox, type SizeRequest } from "./hardware.ts";
import { HeldSandbox } from "./held-sandbox.ts";
import { createOnce } from "./idempotency.ts";
import { launchSandbox } from "./launch.ts";
import { localLocator } from "./locator.ts";
import { SandboxLocks } from "./locks.ts";
import { type NetworkRequest, parseNetwork, policyOf } from "./network.ts";
import { pauseAsleep, pauseSandbox, requireHealthy } from "./pause.ts";
import type { Peers, Plan } from "./peers.ts";
import { type Listed, SandboxQueries } from "./queries.ts";
import { reconcile } from "./reconcile.ts";
import { replaceEgress } from "./replace-egress.ts";
import { type CreateRequest, type Lifetimes, retentionOf } from "./request.ts";
import { type ResumeOptions, resumeSandbox, wakeSandbox } from "./resume.ts";
import { rollBackSandbox } from "./rollback.ts";
import { RoutingTable, type SandboxLocator } from "./routing.ts";
import { SandboxRows } from "./rows.ts";
import { Signers } from "./signers.ts";
import { captureOf, type ForkRequest, labelsOf, launchChildren, takeSnapshot } from "./snapshot.ts";
import { isAsleep, stateOf } from "./states.ts";
import { Upkeep } from "./upkeep.ts";
import { UsageRecords } from "./usage-records.ts";

const CONCURRENT_CHANGES = 8;

/** A sandbox, as one team asks for it. */
export interface SandboxKey {
  teamId: string;
  id: string;
}

export interface SandboxesParts {
  db: Database;
  host: Host;
  templates: Templates;
  builds: Builds;
  volumes: Volumes;
  extension?: Extension;
  bootArgumentPrefixes: readonly string[];
  lifetimes: Lifetimes;
  quotas: Quotas;
  peers: Peers;
  nodeId: string;
  log: Logger;
}

/**
 * The owner of this node's sandboxes: their locks, their routing table and every write to their rows. Transitions of
 * one sandbox take turns. They take no signal, so they finish even if the caller leaves.
 */
export class Sandboxes {
  readonly events: EventEmitter<SandboxEvents> = new EventEmitter();
  readonly queries: SandboxQueries;
  readonly families: Families;
  readonly upkeep: Upkeep;
  readonly locator: SandboxLocator;
  /** Of creates and forks' children on this node, since the server started. */
  readonly launches = { underWay: 0, succeeded: 0, failed: 0 };
  readonly #locks = new SandboxLocks();
  readonly #context: Context;
  readonly #usage: UsageRecords;
  /** The requests that make sandboxes. */
  readonly #making = new Gate(() => tryAgain("The server is stopping"));

  constructor(private readonly parts: SandboxesParts) {
    const { db, host, volumes, quotas, peers, nodeId, log } = parts;
    const rows = new SandboxRows(db, nodeId, this.events);
    this.#context = { rows, running: new RoutingTable(), host, volumes, quotas, peers, nodeId };
    this.#usage = new UsageRecords(db);
    this.queries = new SandboxQueries(db, nodeId);
    this.families = new Families(db);
    this.upkeep = new Upkeep(this.#context, this.#locks, log);
    this.locator = localLocator(this.#context, new Signers(db, nodeId), this);
    this.events.on("change", (_, { id, state }) => {
      const samples = state === "running" ? [] : this.running.machineOf(id)?.usage.samples.splice(0) ?? [];
      this.#usage.add(id, samples).catch((err) => log.warn({ err, sandboxId: id }, "Cannot keep a sandbox's metrics"));
    });
  }

  get running(): Pick<RoutingTable, "ids" | "size" | "entries" | "machineOf"> {
    return this.#context.running;
  }

  /** How many wait to start on this node: of one team, or without it of all. */
  queuedFor(teamId?: string): number {
    const { admission } = this.parts.host;
    return teamId === undefined ? admission.queued : admission.queuedFor(teamId);
  }

  // What a team can ask for.

  create(request: CreateRequest): Promise<SandboxRow> {
    const { caller: { teamId }, idempotencyKey: key } = request;
    this.parts.quotas.checkTimeout(teamId, request.body.timeout);
    const create = (): Promise<SandboxRow> => createSandbox({ ...this.parts, launch: this.launch.bind(this) }, request);
    if (!key) return this.#making.run(create);
    const reconciled = (id: string): Promise<SandboxRow | undefined> => this.#reconcile(id);
    const once = (): Promise<SandboxRow> => createOnce(this.#context, request, create, reconciled);
    return this.#making.run(() => this.#locks.run(`create ${teamId} ${key}`, once));
  }

  /** The row, ended or not, without waiting for a transition that is under way. */
  async read({ teamId, id }: SandboxKey): Promise<SandboxRow> {
    const hasDied = this.running.machineOf(id)?.gone.aborted;
    return requireOwn(await (hasDied ? this.#reconcile(id) : this.#context.rows.find(id)), teamId, id);
  }

  async get(key: SandboxKey, { includeEnded = false } = {}): Promise<Listed> {
    const row = await this.read(key);
    if (!includeEnded) requireAlive(row);
    return { row, uploadedAt: row.state === "paused" ? (await this.#context.rows.snapshotOf(row)).uploadedAt : null };
  }

  /** Oldest first. */
  async usageOf(id: string): Promise<UsageSample[]> {
    const usage = this.running.machineOf(id)?.usage;
    await usage?.refresh();
    return [...await this.#usage.read(id), ...usage?.samples ?? []];
  }

  /** A sandbox that runs here is paused without a look-up, since the commit checks all that one would. */
  pause(
    key: SandboxKey,
    { memory, requireHealthyGuest }: { memory: boolean; requireHealthyGuest?: boolean },
  ): Promise<SandboxRow> {
    return this.#locks.run(key.id, async () => {
      const { running } = this.#context;
      let machine = running.teamOf(key.id) === key.teamId ? running.machineOf(key.id) : undefined;
      if (!machine || machine.isFrozen) {
        const live = await this.#findLive(key);
        if (isAsleep(live.row)) return await pauseAsleep(this.#context, live.row, memory);
        machine = live.machine;
      }
      if (!machine) throw new ApiError("conflict", "The sandbox is already paused");
      if (requireHealthyGuest) await requireHealthy(machine);
      return await pauseSandbox(this.#context, machine, memory).catch(async (error) => {
        // If the sandbox has ended or moved, that is the news.
        if (!isOutage(error)) await this.#findLive(key);
        throw error;
      });
    });
  }

  resume(key: SandboxKey, options: ResumeOptions): Promise<SandboxRow> {
    this.parts.quotas.checkTimeout(key.teamId, options.timeoutSeconds);
    return this.#transition(key, ({ row }) => {
      if (stateOf(row) === "running") throw new ApiError("conflict", "The sandbox is already running");
      return resumeSandbox(this.#context, row, options);
    });
  }

  /** Resumes a paused sandbox, or extends the deadline of a running one. */
  connect(key: SandboxKey, options: ResumeOptions): Promise<{ row: SandboxRow; wasPaused: boolean }> {
    this.parts.quotas.checkTimeout(key.teamId, options.timeoutSeconds);
    return this.#transition(key, async ({ row }) =>
      stateOf(row) === "running"
        ? { row: await extendDeadline(this.#context, row, options.timeoutSeconds), wasPaused: false }
        : { row: await resumeSandbox(this.#context, row, options), wasPaused: true });
  }

  setTimeout(key: SandboxKey, seconds: number): Promise<SandboxRow> {
    this.parts.quotas.checkTimeout(key.teamId, seconds);
    return this.#transition(key, (live) => moveDeadline(this.#context, requireDeadline(live), seconds));
  }

  extendTimeout(key: SandboxKey, seconds: number): Promise<SandboxRow> {
    this.parts.quotas.checkTimeout(key.teamId, seconds);
    return this.#transition(key, (live) => extendDeadline(this.#context, requireDeadline(live), seconds));
  }

  setRetention(key: SandboxKey, asked: number | null): Promise<SandboxRow> {
    return this.#transition(
      key,
      ({ row }) => setRetention(this.#context, row, retentionOf(asked, this.parts.lifetimes)),
    );
  }

  patchMetadata(key: SandboxKey, patch: Record<string, string | null>): Promise<SandboxRow> {
    return this.#transition(key, ({ row }) => patchMetadata(this.#context, row, patch));
  }

  resize(key: SandboxKey, asked: SizeRequest): Promise<SandboxRow> {
    return this.#transition(key, async (live) => {
      const [row, { machine }] = [requireRunning(live, "The sandbox is paused. Give it a size as you connect."), live];
      return resizeSandbox(this.#context, machine ? { row, machine } : await wakeSandbox(this.#context, row), asked);
    });
  }

  /** Returns warnings. */
  async replaceEgress(key: SandboxKey, config: NetworkRequest, allowInternetAccess?: boolean): Promise<string[]> {
    const wanted = parseNetwork(config, allowInternetAccess);
    await this.parts.host.checkEgress(policyOf(wanted));
    return await this.#transition(key, (live) => replaceEgress(this.#context, live, wanted));
  }

  /** Has the sandbox's VMs report what they have tried, also one that is still being taken apart after a pause. */
  async collectEgress(id: string): Promise<void> {
    const machines = [...this.parts.host.machines].filter(({ identity }) => identity.sandboxId === id);
    await Promise.all(machines.map((machine) => machine.reportEgress()));
  }

  /** The extension works the new value out. Meanwhile the sandbox is not locked, so a slow one holds nothing up. */
  async patchExtensionParams(key: SandboxKey, patch: unknown): Promise<SandboxRow> {
    await this.#transition(key, (live) => Promise.resolve(requireRunning(live)));
    const extensionParams = await requireExtension(this.parts.extension).patchParams(key.id, patch);
    const event = { type: "updated", message: "Extension parameters changed", isMinor: true } as const;
    return this.#transition(key, (live) => this.#context.rows.commit(requireRunning(live), { extensionParams }, event));
  }

  /** The parent is free again as soon as it is captured. */
  async fork(key: SandboxKey, request: ForkRequest): Promise<PromiseSettledResult<SandboxRow>[]> {
    this.parts.quotas.checkTimeout(key.teamId, request.timeout);
    const captureParent = async (live: Live) =>
      [live.row, labelsOf(live.row, request), await captureOf(this.#context, live, true)] as const;
    const [parent, children, captured] = await this.#transition(key, captureParent);
    using capture = captured;
    return await this.#making.run(() =>
      launchChildren(this.#context, parent, capture.manifest, children, request.timeout)
    );
  }

  snapshot(key: SandboxKey, { name, memory }: { name?: string; memory: boolean }): Promise<TaggedSnapshot> {
    const ref = name === undefined ? undefined : parseNewRef(name, key.teamId);
    return this.#transition(key, (live) => takeSnapshot(this.#context, live, { ref, memory }));
  }

  rollBack(key: SandboxKey, snapshotName: string): Promise<void> {
    const sources = { templates: this.parts.templates, families: this.families };
    return this.#transition(key, (live) => rollBackSandbox(this.#context, sources, live, snapshotName));
  }

  kill({ teamId, id }: SandboxKey): Promise<SandboxRow> {
    return this.#locks.urgently(id, () => killSandbox(this.#context, teamId, id));
  }

  /** On every node. Each of the others ends its VMs when it next reconciles. */
  async killAllOf(teamId: string): Promise<void> {
    const kill = (row: SandboxRow): Promise<unknown> =>
      this.#locks.urgently(row.id, () => endSandbox(this.#context, row, "killed"));
    for (let rows; (rows = await this.#context.rows.aliveOf(teamId)).length > 0;) {
      await pMap(rows, kill, { concurrency: CONCURRENT_CHANGES });
    }
  }

  // What the cluster asks.

  /** A child of a fork on another node. */
  launchForPeer(plan: Plan, manifest: Manifest): Promise<SandboxRow> {
    return this.#making.run(() => this.launch(plan, manifest));
  }

  launch(plan: Plan, manifest: Manifest): Promise<SandboxRow> {
    const [id, { launches }] = [randomId(), this];
    launches.underWay++;
    const launched = this.#locks.run(id, () => launchSandbox(this.#context, id, plan, manifest));
    launched.then(() => launches.succeeded++, () => launches.failed++).finally(() => launches.underWay--);
    return launched;
  }

  /** Runs `work` alone on a sandbox of any team, unless it has ended. */
  exclusively<T>(id: string, work: (sandbox: HeldSandbox) => Promise<T>): Promise<T | undefined> {
    return this.#locks.run(id, async () => {
      const row = await reconcile(this.#context, id);
      return row && row.state !== "ended" ? await work(new HeldSandbox(this.#context, row)) : undefined;
    });
  }

  isChanging(id: string): boolean {
    return this.#locks.isHeld(id);
  }

  /** Resolves once the transitions that the sandbox has under way are over. */
  settled(id: string): Promise<void> {
    return this.#locks.settled(id);
  }

  /** Takes a paused sandbox from a node that is gone, provided that `isGone` still holds at the commit. */
  takeOver(row: SandboxRow, isGone: SQL): Promise<SandboxRow> {
    return this.#context.rows.takeOver(row, isGone);
  }

  loseNodes(giveUp: (tx: Database) => Promise<string[]>, detail: string): Promise<SandboxRow[]> {
    return this.#context.rows.commitLossOfNodes(giveUp, detail);
  }

  // What the server does unasked.

  forgetEnded(): Promise<void> {
    return this.#context.rows.forgetEnded();
  }

  /** Resolves once no transition is running or waiting. */
  idle(): Promise<void> {
    return this.#locks.idle();
  }

  /** Refuses further creates and forks, and waits for those under way, so that each new sandbox's id reaches its owner. */
  stopMaking(): Promise<void> {
    return this.#making.close();
  }

  /** Those that cannot be paused stay running. */
  async pauseAll(): Promise<void> {
    await this.idle();
    const pause = (id: string): Promise<unknown> =>
      this.exclusively(id, (sandbox) => sandbox.pause())
        .catch((err) => this.parts.log.error({ err, sandboxId: id }, "Cannot pause a sandbox"));
    await pMap(this.running.ids, pause, { concurrency: CONCURRENT_CHANGES });
  }

  #transition<T>(key: SandboxKey, work: (live: Live) => Promise<T>): Promise<T> {
    return this.#locks.run(key.id, async () => {
      const live = await this.#findLive(key);
      try {
        return await work(live);
      } catch (error) {
        // If the VM died under us, or a kill went ahead, that is the news.
        const isRefusal = error instanceof ApiError && error.code !== "unavailable" && !live.machine?.gone.aborted;
        if (!isRefusal && !isOutage(error)) await this.#findLive(key);
        throw error;
      }
    });
  }

  /** Refuses a sandbox that has ended, is another team's or runs elsewhere. */
  async #findLive({ teamId, id }: SandboxKey): Promise<Live> {
    const row = requireAlive(requireOwn(await reconcile(this.#context, id), teamId, id));
    endPhase("lookup");
    const machine = this.running.machineOf(id);
    if (row.state === "running" && !machine) throw tryAgain("The sandbox runs on another node");
    return { row, machine };
  }

  #reconcile(id: string): Promise<SandboxRow | undefined> {
    return this.#locks.run(id, () => reconcile(this.#context, id));
  }
}
