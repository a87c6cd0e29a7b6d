import { and, desc, eq, inArray, isNotNull, lt, lte, notExists, or, sql } from "drizzle-orm";
import * as vmm from "../../vmm/index.ts";
import { digestOf } from "../../vmm/sys/bytes.ts";
import type { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import { type Database, throughOutage } from "../db/database.ts";
import { buildCache, builds, snapshots } from "../db/schema/index.ts";
import { insertSnapshot } from "../templates/catalogue.ts";

/** Owns the layers of images that were pulled without any team's credentials. */
export const EVERY_TEAM = "";

export interface Cached {
  snapshotId: string;
  manifest: vmm.Manifest;
}

type CacheParts = { db: Database; host: vmm.Host; nodeId: string };

export function cacheKey(...ingredients: unknown[]): string {
  return digestOf(JSON.stringify(ingredients));
}

/** One build's view of the cache: it reads the team's entries and everyone's, and writes the team's. */
export class BuildCache {
  constructor(
    private readonly parts: CacheParts,
    private readonly owner: { teamId: string; templateId: string | null },
    private readonly hold: vmm.LayerHold,
    private readonly signal?: AbortSignal,
  ) {}

  /** What it returns is held. */
  find(key: string): Promise<Cached | undefined> {
    return throughOutage(() => this.#find(key), this.signal);
  }

  keep(key: string, manifest: vmm.Manifest): Promise<Cached> {
    return throughOutage(() => this.#keep(key, manifest), this.signal);
  }

  async #find(key: string): Promise<Cached | undefined> {
    const { db, nodeId } = this.parts;
    const [found] = await db
      .select({ teamId: buildCache.teamId, snapshotId: snapshots.id, manifest: snapshots.manifest })
      .from(buildCache).innerJoin(snapshots, eq(snapshots.id, buildCache.snapshotId))
      .where(and(
        eq(buildCache.key, key),
        inArray(buildCache.teamId, [this.owner.teamId, EVERY_TEAM]),
        or(eq(snapshots.nodeId, nodeId), isNotNull(snapshots.uploadedAt)),
      )).orderBy(desc(buildCache.teamId));
    if (!found) return undefined;
    const manifest = vmm.parseManifest(found.manifest);
    this.hold.add(vmm.layersOf(manifest));
    // If the entry is still there now that its layers are held, then so are they.
    const touched = await db.update(buildCache).set({ usedAt: new Date() })
      .where(and(eq(buildCache.key, key), eq(buildCache.snapshotId, found.snapshotId))).returning();
    return touched.length > 0 ? { snapshotId: found.snapshotId, manifest } : undefined;
  }

  async #keep(key: string, manifest: vmm.Manifest): Promise<Cached> {
    const { db, host, nodeId } = this.parts;
    this.hold.add(vmm.layersOf(manifest));
    await host.layers.sync(vmm.layersOf(manifest));
    return await db.transaction(async (tx) => {
      const entry = { ...this.owner, snapshotId: await insertSnapshot(tx, nodeId, manifest), usedAt: new Date() };
      await tx.insert(buildCache).values({ ...entry, key })
        .onConflictDoUpdate({ target: [buildCache.key, buildCache.teamId], set: entry });
      return { snapshotId: entry.snapshotId, manifest };
    });
  }
}

/** Of an entry for a chain of image layers, only the list of layers means anything. */
export function chainCache(
  parts: CacheParts,
  conversions: KeyedLock,
  teamId: string,
  hold: vmm.LayerHold,
  signal: AbortSignal,
): vmm.ChainCache {
  const cache = new BuildCache(parts, { teamId, templateId: null }, hold, signal);
  const manifestOf = (layers: readonly string[]): vmm.Manifest =>
    vmm.imageManifest({ vcpus: 0, memoryMiB: 0 }, { layers, sizeBytes: 0 }, { user: "root", env: {} });
  return {
    has: async (key) => await cache.find(key) !== undefined,
    ensure: (key, make) =>
      conversions.run(`${key} ${teamId}`, async () => {
        const { manifest } = await cache.find(key) ?? await cache.keep(key, manifestOf(await make()));
        return manifest.disk.layers;
      }),
  };
}

/** Spares the entries that a template in service is built on. */
export async function expireCache(db: Database, unusedSince: Date): Promise<void> {
  const layersInService = sql`
    select jsonb_array_elements_text(${snapshots.manifest}->'disk'->'layers')
    from ${snapshots} join ${builds} on ${builds.snapshotId} = ${snapshots.id}`;
  const inService = sql`
    select ${snapshots.id} from ${snapshots} where ${snapshots.manifest}->'disk'->'layers'->>-1 in (${layersInService})`;
  const isIdle = sql`not exists (select from (${inService}) used where used.id = ${buildCache.snapshotId})`;
  // A long build's layers get merged, so its steps are also known by when they were used.
  const usingBuild = db.select().from(builds).where(and(
    eq(builds.templateId, buildCache.templateId),
    isNotNull(builds.snapshotId),
    lte(builds.createdAt, buildCache.usedAt),
  ));
  await db.delete(buildCache).where(and(lt(buildCache.usedAt, unusedSince), isIdle, notExists(usingBuild)));
}
