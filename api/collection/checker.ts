import { and, asc, eq, gt, inArray, isNotNull, ne, or, type SQL } from "drizzle-orm";
import * as vmm from "../../vmm/index.ts";
import { messageOf } from "../../vmm/sys/errors.ts";
import type { Database } from "../db/database.ts";
import { buildCache, builds, sandboxes, snapshots, templates } from "../db/schema/index.ts";

const ROWS_PER_QUERY = 200;

export interface CheckerParts {
  db: Database;
  host: vmm.Host;
  cluster: { isFirst: boolean };
  nodeId: string;
}

/** Something that needs a faulty file. */
export interface Affected {
  kind: "sandbox" | "template" | "snapshot" | "build_cache";
  id: string;
  team: string;
  name?: string;
}

export interface Fault {
  /** Of the file, or of the row whose manifest is at fault. */
  id: string;
  state: "damaged" | "mended" | "unreadable";
  detail: string;
  affects: Affected[];
}

export interface CheckReport {
  filesChecked: number;
  filesWithoutChecksums: number;
  faults: Fault[];
}

/** Reads all that this node stores, and finds whom each fault affects. */
export class DataChecker {
  #running?: Promise<CheckReport>;

  constructor(private readonly parts: CheckerParts) {}

  /** A call during a check gets that check's report. */
  check(): Promise<CheckReport> {
    return this.#running ??= this.#check().finally(() => this.#running = undefined);
  }

  async #check(): Promise<CheckReport> {
    const { host } = this.parts;
    const checks = new Map<vmm.LayerId, vmm.LayerCheck>();
    const faults = new Map<string, Omit<Fault, "affects"> & { affects: Map<string, Affected> }>();
    const note = (id: string, affected: Affected[], { state, detail = "" } = checks.get(id)!): void => {
      if (state === "sound" || state === "no_checksums" || affected.length === 0) return;
      if (!faults.has(id)) faults.set(id, { id, state, detail, affects: new Map() });
      for (const it of affected) faults.get(id)!.affects.set(`${it.kind} ${it.id}`, it);
    };
    const isFaulty = (id: vmm.LayerId): boolean => checks.get(id)!.detail !== undefined;

    // Users are looked up after the reading, so that what was deleted meanwhile does not count as missing.
    for await (const { id, manifest: stored } of this.#snapshots()) {
      let manifest: vmm.Manifest;
      try {
        manifest = vmm.parseManifest(stored);
      } catch (error) {
        note(id, await this.#usersOf(id), { state: "damaged", detail: messageOf(error) });
        continue;
      }
      await vmm.checkStoredData(host, vmm.layersOf(manifest), checks, manifest.memory);
      const faulty = vmm.layersOf(manifest).filter(isFaulty);
      const users = faulty.length > 0 ? await this.#usersOf(id) : [];
      for (const layer of faulty) note(layer, users);
    }
    for (const { owner, layers } of await host.storage.holdings()) {
      const machine = host.machines.get(vmm.machineIdOf(owner));
      if (!machine) continue;
      const needed = [...layers, ...machine.layers];
      using _hold = host.layers.hold(needed);
      await vmm.checkStoredData(host, needed, checks);
      const faulty = needed.filter(isFaulty);
      const users = faulty.length > 0 ? await this.#sandboxes(eq(sandboxes.machineId, machine.id)) : [];
      for (const layer of faulty) note(layer, users);
    }
    const filesWithoutChecksums = [...checks.values()].filter(({ state }) => state === "no_checksums").length;
    const found = [...faults.values()].map((fault) => ({ ...fault, affects: [...fault.affects.values()] }));
    return { filesChecked: checks.size, filesWithoutChecksums, faults: found };
  }

  /** This node's own. One node also takes all that is in the object store, since other nodes may have left. */
  async *#snapshots(): AsyncGenerator<{ id: string; manifest: unknown }> {
    const { db, cluster, nodeId } = this.parts;
    const wanted = or(eq(snapshots.nodeId, nodeId), cluster.isFirst ? isNotNull(snapshots.uploadedAt) : undefined);
    for (let after = "";;) {
      const rows = await db.select({ id: snapshots.id, manifest: snapshots.manifest }).from(snapshots)
        .where(and(wanted, gt(snapshots.id, after))).orderBy(asc(snapshots.id)).limit(ROWS_PER_QUERY);
      if (rows.length === 0) return;
      yield* rows;
      after = rows.at(-1)!.id;
    }
  }

  async #usersOf(snapshotId: string): Promise<Affected[]> {
    const { db } = this.parts;
    const built = db.select({ id: builds.templateId }).from(builds).where(eq(builds.snapshotId, snapshotId));
    const named = await db.select({
      kind: templates.kind,
      id: templates.id,
      team: templates.teamId,
      name: templates.name,
    })
      .from(templates).where(inArray(templates.id, built));
    const cached = await db.select({ id: buildCache.key, team: buildCache.teamId }).from(buildCache)
      .where(eq(buildCache.snapshotId, snapshotId));
    return [
      ...await this.#sandboxes(eq(sandboxes.snapshotId, snapshotId)),
      ...named.map((template) => ({ ...template, name: template.name ?? undefined })),
      ...cached.map((step) => ({ kind: "build_cache" as const, ...step })),
    ];
  }

  async #sandboxes(which: SQL): Promise<Affected[]> {
    const rows = await this.parts.db.select({ id: sandboxes.id, team: sandboxes.teamId }).from(sandboxes)
      .where(and(which, ne(sandboxes.state, "ended")));
    return rows.map((row) => ({ kind: "sandbox", ...row }));
  }
}
