import { type SQL } from "drizzle-orm";
import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import type { Logger } from "pino";
import type { Host, Manifest } from "../../vmm/index.ts";
import { Gate } from "../../vmm/sys/gate.ts";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import { runAllPeriodically } from "../../vmm/sys/periodic.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { settleAll } from "../../vmm/sys/settle.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { Builds } from "../builds/builds.ts";
import { type Database, isOutage } from "../db/database.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError, tryAgain } from "../errors.ts";
import { type Extension, requireExtension } from "../extension/extension.ts";
import type { TaggedSnapshot } from "../templates/catalogue.ts";
import { parseNewRef } from "../templates/names.ts";
import type { Templates } from "../templates/templates.ts";
import type { Volumes } from "../volumes/volumes.ts";
import { type Context, type Live, requireAlive, requireOwn, secondsFromNow } from "./context.ts";
import { createSandbox } from "./create.ts";
import { endIfDue, extendDeadline, pauseIfDue, requireDeadline } from "./deadline.ts";
import { endSandbox } from "./end.ts";
import type { SandboxEvents } from "./events.ts";
import { HeldSandbox } from "./held-sandbox.ts";
import { createOnce } from "./idempotency.ts";
import { launchSandbox } from "./launch.ts";
import { localLocator } from "./locator.ts";
import { type NetworkRequest, parseNetwork, policyOf } from "./network.ts";
import { pauseSandbox } from "./pause.ts";
import type { Peers, Plan } from "./peers.ts";
import { type Listed, SandboxQueries } from "./queries.ts";
import { findMismatched, reconcile } from "./reconcile.ts";
import { replaceEgress } from "./replace-egress.ts";
import type { CreateRequest } from "./request.ts";
import { type ResumeOptions, resumeSandbox } from "./resume.ts";
import { rollBackSandbox } from "./rollback.ts";
import { RoutingTable, type SandboxLocator } from "./routing.ts";
import { SandboxRows } from "./rows.ts";
import { Signers } from "./signers.ts";
import { captureOf, launchChildren, takeSnapshot } from "./snapshot.ts";

const CONCURRENT_PAUSES = 8;
/** How long a kill or a deadline waits for the transitions ahead of it. */
const PATIENCE_MS = 5000;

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
  readonly locator: SandboxLocator;
  /** Of creates and forks' children on this node, since the server started. */
  readonly launches = { underWay: 0, succeeded: 0, failed: 0 };
  readonly #locks = new KeyedLock();
  readonly #context: Context;
  readonly #expiring = new Set<string>();
  /** The requests that make sandboxes. */
  readonly #making = new Gate(() => tryAgain("The server is stopping"));

  constructor(private readonly parts: SandboxesParts) {
    const { db, host, volumes, peers, nodeId } = parts;
    const rows = new SandboxRows(db, nodeId, this.events);
    this.#context = { rows, running: new RoutingTable(), host, volumes, peers, nodeId };
    this.queries = new SandboxQueries(db, nodeId);
    this.locator = localLocator(this.#context, new Signers(db, nodeId), this);
  }

  get running(): Pick<RoutingTable, "ids" | "size" | "machineOf"> {
    return this.#context.running;
  }

  // What a team can ask for.

  create(request: CreateRequest): Promise<SandboxRow> {
    const { caller: { teamId }, idempotencyKey: key } = request;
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

  /** Refuses a sandbox that has ended. */
  async get(key: SandboxKey): Promise<Listed> {
    const row = requireAlive(await this.read(key));
    return { row, uploadedAt: row.state === "paused" ? (await this.#context.rows.snapshotOf(row)).uploadedAt : null };
  }

  /** A sandbox that runs here is paused without a look-up, since the commit checks all that one would. */
  pause(key: SandboxKey, memory: boolean): Promise<SandboxRow> {
    return this.#locks.run(key.id, async () => {
      const { running } = this.#context;
      const routed = running.teamOf(key.id) === key.teamId ? running.machineOf(key.id) : undefined;
      const machine = routed && !routed.isFrozen ? routed : (await this.#findLive(key)).machine;
      if (!machine) throw new ApiError("conflict", "The sandbox is already paused");
      return await pauseSandbox(this.#context, machine, memory).catch(async (error) => {
        // If the sandbox has ended or moved, that is the news.
        if (!isOutage(error)) await this.#findLive(key);
        throw error;
      });
    });
  }

  resume(key: SandboxKey, options: ResumeOptions): Promise<SandboxRow> {
    return this.#transition(key, ({ row, machine }) => {
      if (machine) throw new ApiError("conflict", "The sandbox is already running");
      return resumeSandbox(this.#context, row, options);
    });
  }

  /** Resumes a paused sandbox, or extends the deadline of a running one. */
  connect(key: SandboxKey, options: ResumeOptions): Promise<{ row: SandboxRow; wasPaused: boolean }> {
    return this.#transition(key, async ({ row, machine }) =>
      machine
        ? { row: await extendDeadline(this.#context, row, options.timeoutSeconds), wasPaused: false }
        : { row: await resumeSandbox(this.#context, row, options), wasPaused: true });
  }

  setTimeout(key: SandboxKey, seconds: number): Promise<SandboxRow> {
    const { rows } = this.#context;
    return this.#transition(key, (live) => rows.commit(requireDeadline(live), { endAt: secondsFromNow(seconds) }));
  }

  extendTimeout(key: SandboxKey, seconds: number): Promise<SandboxRow> {
    return this.#transition(key, (live) => extendDeadline(this.#context, requireDeadline(live), seconds));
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
    const requireRunning = ({ row, machine }: Live): SandboxRow => {
      if (!machine) throw new ApiError("conflict", "The sandbox is paused");
      return row;
    };
    await this.#transition(key, (live) => Promise.resolve(requireRunning(live)));
    const extensionParams = await requireExtension(this.parts.extension).patchParams(key.id, patch);
    return this.#transition(key, (live) => this.#context.rows.commit(requireRunning(live), { extensionParams }));
  }

  /** The parent is free again as soon as it is captured. */
  async fork(key: SandboxKey, count: number, timeoutSeconds: number): Promise<PromiseSettledResult<SandboxRow>[]> {
    const captureParent = async (live: Live) => [live.row, await captureOf(this.#context, live, true)] as const;
    const [parent, captured] = await this.#transition(key, captureParent);
    using capture = captured;
    return await this.#making.run(() =>
      launchChildren(this.#context, parent, capture.manifest, { count, timeoutSeconds })
    );
  }

  snapshot(key: SandboxKey, { name, memory }: { name?: string; memory: boolean }): Promise<TaggedSnapshot> {
    const ref = name === undefined ? undefined : parseNewRef(name, key.teamId);
    return this.#transition(key, (live) => takeSnapshot(this.#context, this.parts.templates, live, { ref, memory }));
  }

  rollBack(key: SandboxKey, snapshotName: string): Promise<void> {
    return this.#transition(key, (live) => rollBackSandbox(this.#context, this.parts.templates, live, snapshotName));
  }

  kill({ teamId, id }: SandboxKey): Promise<SandboxRow> {
    return this.#urgently(id, async () => {
      const row = requireAlive(requireOwn(await this.#context.rows.find(id), teamId, id));
      endPhase("lookup");
      if (row.state === "running" && row.nodeId !== this.parts.nodeId) {
        throw tryAgain("The sandbox runs on another node");
      }
      return await endSandbox(this.#context, row, "killed");
    });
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
  async settled(id: string): Promise<void> {
    if (this.isChanging(id)) await this.#locks.run(id, () => Promise.resolve());
  }

  /** Takes a paused sandbox from a node that is gone, provided that `isGone` still holds at the commit. */
  takeOver(row: SandboxRow, isGone: SQL): Promise<SandboxRow> {
    return this.#context.rows.takeOver(row, isGone);
  }

  loseNodes(giveUp: (tx: Database) => Promise<string[]>, detail: string): Promise<SandboxRow[]> {
    return this.#context.rows.commitLossOfNodes(giveUp, detail);
  }

  // What the server does unasked.

  /** At start-up nothing is in mid-transition, so a VM that no running sandbox claims is an orphan. */
  async adopt(): Promise<void> {
    const { host, log } = this.parts;
    await this.#reconcileIdle(await findMismatched(this.#context));
    const orphans = [...host.machines].filter((vm) => this.running.machineOf(vm.identity.sandboxId) !== vm);
    await Promise.all(orphans.map((machine) => machine.destroy()));
    if (this.running.size > 0) log.info({ count: this.running.size }, "Adopted running sandboxes");
  }

  startTasks(): AsyncDisposable {
    const dead = (): string[] => this.running.ids.filter((id) => this.running.machineOf(id)!.gone.aborted);
    const mismatched = (): Promise<string[]> => findMismatched(this.#context);
    return runAllPeriodically(this.parts.log, [
      ["expire sandboxes", 500, () => this.#expireDue()],
      ["record the end of dead VMs", 200, () => this.#reconcileIdle(dead())],
      ["reconcile the host with the database", 5000, async () => this.#reconcileIdle(await mismatched())],
    ]);
  }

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
    await pMap(this.running.ids, pause, { concurrency: CONCURRENT_PAUSES });
  }

  #transition<T>(key: SandboxKey, work: (live: Live) => Promise<T>): Promise<T> {
    return this.#locks.run(key.id, async () => {
      const live = await this.#findLive(key);
      try {
        return await work(live);
      } catch (error) {
        // If the VM died under us, that is the news.
        if (live.machine?.gone.aborted && !isOutage(error)) await this.#findLive(key);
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

  async #reconcileIdle(ids: string[]): Promise<void> {
    await settleAll([...new Set(ids)].filter((id) => !this.isChanging(id)).map((id) => this.#reconcile(id)));
  }

  /** Under the sandbox's lock if that comes soon, else without it: a guest can keep a transition waiting for minutes. */
  async #urgently<T>(id: string, work: () => Promise<T>): Promise<T> {
    if (this.isChanging(id)) await Promise.race([this.settled(id), sleep(PATIENCE_MS)]);
    return await (this.isChanging(id) ? work() : this.#locks.run(id, work));
  }

  async #expireDue(): Promise<void> {
    if (this.running.size === 0) return;
    const { rows } = this.#context;
    for (const { id, onTimeout } of await rows.dueHere()) {
      if (this.#expiring.has(id)) continue;
      this.#expiring.add(id);
      const expired = onTimeout === "kill"
        ? this.#urgently(id, () => endIfDue(this.#context, id))
        : this.#locks.run(id, () => pauseIfDue(this.#context, id));
      // Not awaited, so that one slow pause delays no other deadline.
      expired.catch((err) => this.parts.log.warn({ err, sandboxId: id }, "Cannot expire a sandbox"))
        .finally(() => this.#expiring.delete(id));
    }
  }
}
