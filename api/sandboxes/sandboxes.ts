import { type SQL } from "drizzle-orm";
import { EventEmitter } from "node:events";
import pMap from "p-map";
import type { Logger } from "pino";
import { type Host, type Manifest, parseManifest } from "../../vmm/index.ts";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import { runAllPeriodically } from "../../vmm/sys/periodic.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { settleAll } from "../../vmm/sys/settle.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import type { Builds } from "../builds/builds.ts";
import { type Database, isOutage } from "../db/database.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError, notFound, tryAgain } from "../errors.ts";
import { parseNewRef } from "../templates/names.ts";
import type { TaggedSnapshot } from "../templates/queries.ts";
import type { Templates } from "../templates/templates.ts";
import { type Context, type Live, secondsFromNow } from "./context.ts";
import { expireSandbox, extendDeadline, requireDeadline } from "./deadline.ts";
import { endSandbox } from "./end.ts";
import type { SandboxEvents } from "./events.ts";
import { HeldSandbox } from "./held-sandbox.ts";
import { createOnce } from "./idempotency.ts";
import { launchSandbox } from "./launch.ts";
import { egressOf, type NetworkRequest, parseNetwork } from "./network.ts";
import { pauseSandbox } from "./pause.ts";
import type { Peers, Plan } from "./peers.ts";
import { type Listed, SandboxQueries } from "./queries.ts";
import { findMismatched, reconcile } from "./reconcile.ts";
import { type CreateRequest, hashOfRequest, parseOptions } from "./request.ts";
import { type ResumeOptions, resumeSandbox } from "./resume.ts";
import { rollBackSandbox } from "./rollback.ts";
import { type LocateOptions, RoutingTable, type SandboxLocator, type Target, tokensOf } from "./routing.ts";
import { SandboxRows } from "./rows.ts";
import { captureOf, launchChildren, takeSnapshot } from "./snapshot.ts";

const CONCURRENT_PAUSES = 8;
/** However short its own timeout, a sandbox that traffic woke gets this long. */
const MIN_AWAKE_SECONDS = 300;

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
  peers: Peers;
  nodeId: string;
  log: Logger;
}

/**
 * The owner of this node's sandboxes: their locks, their routing table and every write to their rows. Transitions of
 * one sandbox take turns. They take no signal, so they finish even if the caller leaves.
 */
export class Sandboxes implements SandboxLocator {
  readonly events: EventEmitter<SandboxEvents> = new EventEmitter();
  readonly queries: SandboxQueries;
  readonly #locks = new KeyedLock();
  readonly #context: Context;

  constructor(private readonly parts: SandboxesParts) {
    const { db, host, peers, nodeId } = parts;
    this.queries = new SandboxQueries(db, nodeId);
    const rows = new SandboxRows(db, nodeId, this.events);
    this.#context = { rows, running: new RoutingTable(), host, peers, nodeId };
  }

  get running(): Pick<RoutingTable, "ids" | "size" | "machineOf"> {
    return this.#context.running;
  }

  // What a team can ask for.

  create(request: CreateRequest): Promise<SandboxRow> {
    const { caller: { teamId }, idempotencyKey: key } = request;
    if (!key) return this.#create(request);
    const reconciled = (id: string): Promise<SandboxRow | undefined> => this.#reconcile(id);
    const create = (): Promise<SandboxRow> => this.#create(request);
    return this.#locks.run(`create ${teamId} ${key}`, () => createOnce(this.#context, request, create, reconciled));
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

  replaceEgress(key: SandboxKey, config: NetworkRequest, allowInternetAccess?: boolean): Promise<void> {
    const { allowOut, denyOut } = parseNetwork(config, allowInternetAccess);
    return this.#transition(key, async ({ row, machine }) => {
      const network = { ...row.network, allowInternetAccess, allowOut, denyOut };
      // The database first: if the rules then fail to load, the next transition tries them again.
      await this.#context.rows.commit(row, { network }, { type: "updated", message: "Network rules replaced" });
      await machine?.setEgress(egressOf(network));
    });
  }

  /** The parent is free again as soon as it is captured. */
  async fork(key: SandboxKey, count: number, timeoutSeconds: number): Promise<PromiseSettledResult<SandboxRow>[]> {
    const captureParent = async (live: Live) => [live.row, await captureOf(this.#context, live, true)] as const;
    const [parent, captured] = await this.#transition(key, captureParent);
    using capture = captured;
    return await launchChildren(this.#context, parent, capture.manifest, { count, timeoutSeconds });
  }

  snapshot(key: SandboxKey, { name, memory }: { name?: string; memory: boolean }): Promise<TaggedSnapshot> {
    const ref = name === undefined ? undefined : parseNewRef(name, key.teamId);
    return this.#transition(key, (live) => takeSnapshot(this.#context, this.parts.templates, live, { ref, memory }));
  }

  rollBack(key: SandboxKey, snapshotName: string): Promise<void> {
    return this.#transition(key, (live) => rollBackSandbox(this.#context, this.parts.templates, live, snapshotName));
  }

  kill(key: SandboxKey): Promise<SandboxRow> {
    return this.#transition(key, ({ row }) => endSandbox(this.#context, row, "killed"));
  }

  // What the proxy asks.

  async locate(id: string, { wake }: LocateOptions): Promise<Target | undefined> {
    const { running, rows } = this.#context;
    // A frozen VM may be about to go, so see how its transition ends.
    if (running.machineOf(id)?.isFrozen) await this.settled(id);
    const row = running.targetOf(id) ? undefined : await rows.find(id);
    if (!row || !isSleeping(row)) return running.targetOf(id);
    if (!wake) return { kind: "sleeping", ...tokensOf(row) };
    await this.exclusively(id, async (sandbox) => {
      if (isSleeping(sandbox.row)) await sandbox.resume(Math.max(row.timeoutSeconds, MIN_AWAKE_SECONDS));
    });
    return running.targetOf(id);
  }

  async accessTokens(): Promise<{ sandboxId: string; accessToken: string }[]> {
    const awake = this.running.ids.flatMap((sandboxId) => {
      const { accessToken } = this.running.machineOf(sandboxId)!.identity;
      return accessToken ? [{ sandboxId, accessToken }] : [];
    });
    return [...awake, ...await this.queries.accessTokens("sleeping")];
  }

  // What the cluster asks.

  launch(plan: Plan, manifest: Manifest): Promise<SandboxRow> {
    const id = randomId();
    return this.#locks.run(id, () => launchSandbox(this.#context, id, plan, manifest));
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

  endOnNodes(giveUp: (tx: Database) => Promise<string[]>, detail: string): Promise<SandboxRow[]> {
    return this.#context.rows.endOnNodes(giveUp, detail);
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

  /** Those that cannot be paused stay running. */
  async pauseAll(): Promise<void> {
    await this.idle();
    const pause = (id: string): Promise<unknown> =>
      this.exclusively(id, (sandbox) => sandbox.pause())
        .catch((err) => this.parts.log.error({ err, sandboxId: id }, "Cannot pause a sandbox"));
    await pMap(this.running.ids, pause, { concurrency: CONCURRENT_PAUSES });
  }

  async #create(request: CreateRequest): Promise<SandboxRow> {
    const { templates, builds, peers, host } = this.parts;
    const { caller, body, secure, idempotencyKey } = request;
    const { teamId } = caller;
    const options = parseOptions(body);
    const { template, snapshotId, manifest: stored } = "image" in body
      ? await builds.templateOfImage(caller, body)
      : await templates.namesImage(teamId, body.templateID)
      ? await builds.templateOfImage(caller, { image: body.templateID })
      : await templates.resolve(teamId, body.templateID);
    await peers.prepareToStart(snapshotId);
    const manifest = parseManifest(stored);
    endPhase("lookup");

    const once = { idempotencyKey, requestHash: idempotencyKey && hashOfRequest(request) };
    const plan = { ...options, ...once, teamId, templateId: template.id, alias: template.name, snapshotId, secure };
    const env = { ...manifest.defaults.env, ...body.envVars };
    const row = await this.launch(plan, { ...manifest, defaults: { ...manifest.defaults, env } });
    host.cache.use(manifest);
    return row;
  }

  #transition<T>(key: SandboxKey, work: (live: Live) => Promise<T>): Promise<T> {
    return this.#locks.run(key.id, async () => {
      const live = await this.#findLive(key);
      try {
        return await work(live);
      } catch (error) {
        // If the VM died under us, that is the news.
        if (live.machine?.jail.exited.aborted) await this.#findLive(key);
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

  async #expireDue(): Promise<void> {
    if (this.running.size === 0) return;
    for (const { id } of await this.#context.rows.runningHere(new Date())) {
      if (this.isChanging(id)) continue;
      // Not awaited, so that one slow pause delays no other deadline.
      this.exclusively(id, (sandbox) => expireSandbox(this.#context, sandbox))
        .catch((err) => this.parts.log.warn({ err, sandboxId: id }, "Cannot expire a sandbox"));
    }
  }
}

/** Another team's sandbox does not exist, as far as this one can tell. */
function requireOwn(row: SandboxRow | undefined, teamId: string, id: string): SandboxRow {
  if (row?.teamId !== teamId) throw notFound("The sandbox", id);
  return row;
}

function requireAlive(row: SandboxRow): SandboxRow {
  if (row.state !== "ended") return row;
  const message = `The sandbox ${JSON.stringify(row.id)} was not found: it has ended (${row.endReason})`;
  throw new ApiError("not_found", message);
}

function isSleeping(row: SandboxRow): boolean {
  return row.state === "paused" && row.autoResume && row.pauseMode === "full";
}
