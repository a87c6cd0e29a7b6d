import { and, eq, inArray, isNull, ne, notInArray } from "drizzle-orm";
import type { Logger } from "pino";
import * as vmm from "../../../vmm/index.ts";
import { VmmError } from "../../../vmm/sys/errors.ts";
import type { Database } from "../../db/database.ts";
import { type SnapshotRow, snapshots, storedLayers } from "../../db/schema/index.ts";
import { markBucket } from "./bucket-marks.ts";

const CONCURRENT_SNAPSHOTS = 4;
/** A snapshot that failed is left alone for this long, so that it holds up no other. */
const RETRY_AFTER_MS = 5000;

type Snapshot = Pick<SnapshotRow, "id" | "manifest">;

export interface PublisherParts {
  db: Database;
  layers: vmm.LayerStore;
  store: vmm.ObjectStore;
  nodeId: string;
  log: Logger;
}

/** Copies this node's snapshots to the object store. Each layer is uploaded once, whoever shares it. */
export class Publisher {
  readonly #uploads = new Map<vmm.LayerId, Promise<unknown>>();
  /** The snapshots being published in the background. */
  readonly #busy = new Set<string>();
  /** When each last failed. */
  readonly #failedAtMs = new Map<string, number>();
  readonly #closed = new AbortController();
  #isBucketMarked = false;

  constructor(private readonly parts: PublisherParts) {}

  /** Starts on the snapshots that wait, and returns. They follow one another until none is left. */
  async uploadWaiting(): Promise<void> {
    if (this.#busy.size >= CONCURRENT_SNAPSHOTS || this.#closed.signal.aborted) return;
    const resting = [...this.#failedAtMs].filter(([, atMs]) => Date.now() - atMs < RETRY_AFTER_MS).map(([id]) => id);
    const waiting = await this.#waiting([...this.#busy, ...resting]);
    if (waiting.length === 0 && this.#busy.size + resting.length === 0) this.#failedAtMs.clear();
    for (const snapshot of waiting) {
      if (this.#busy.size < CONCURRENT_SNAPSHOTS && !this.#busy.has(snapshot.id)) void this.#publishAside(snapshot);
    }
  }

  /** Resolves once nothing of this node's is missing from the store. */
  async flush(): Promise<void> {
    for (let waiting; (waiting = await this.#waiting([])).length > 0;) {
      await Promise.all(waiting.map((snapshot) => this.publishNow(snapshot)));
    }
  }

  /** Fails within seconds if the store is away, where an upload would go on trying for minutes. */
  async checkStore(): Promise<void> {
    await this.parts.store.find("probe");
  }

  /** For a caller who waits. */
  async publishNow(snapshot: Snapshot): Promise<void> {
    await this.checkStore();
    await this.#publish(snapshot);
  }

  /** Afterwards they are in the store, and stay for a whole grace period even if nothing refers to them. */
  async publishLayers(ids: readonly vmm.LayerId[]): Promise<void> {
    const { db, layers, store } = this.parts;
    using _hold = layers.hold(ids);
    // The store may have been away when the server started.
    if (!this.#isBucketMarked) await markBucket(db, store);
    this.#isBucketMarked = true;
    const known = await db.select().from(storedLayers).where(inArray(storedLayers.id, ids));
    const safe = new Set(known.filter((row) => row.state === "stored" && row.idlePasses === 0).map((row) => row.id));
    // In one order on every node, so that two of these cannot deadlock.
    const doubtful = [...new Set(ids)].filter((id) => !safe.has(id)).sort();
    if (doubtful.length === 0) return;
    // The row's lock decides between this and a collector. What it is already deleting is not returned.
    const kept = await db.insert(storedLayers).values(doubtful.map((id) => ({ id, state: "uploading" as const })))
      .onConflictDoUpdate({
        target: storedLayers.id,
        set: { idlePasses: 0 },
        setWhere: ne(storedLayers.state, "deleting"),
      })
      .returning();
    if (kept.length < doubtful.length) {
      throw new VmmError("unavailable", "A layer is just being deleted from the object store, and must wait its turn");
    }
    const missing = kept.filter((row) => row.state === "uploading").map((row) => row.id);
    for (const id of missing) await this.#upload(id);
    const stored = await db.update(storedLayers).set({ state: "stored", idlePasses: 0 })
      .where(and(inArray(storedLayers.id, missing), ne(storedLayers.state, "deleting"))).returning();
    if (stored.length < missing.length) throw new VmmError("unavailable", "A layer was collected during its upload");
  }

  /** Breaks off the uploads under way. The next server starts them again. */
  close(): void {
    this.#closed.abort(new VmmError("unavailable", "The server stopped before the object store had everything"));
  }

  #waiting(except: string[]): Promise<Snapshot[]> {
    const { db, nodeId } = this.parts;
    return db.select({ id: snapshots.id, manifest: snapshots.manifest }).from(snapshots)
      .where(and(eq(snapshots.nodeId, nodeId), isNull(snapshots.uploadedAt), notInArray(snapshots.id, except)))
      .orderBy(snapshots.createdAt).limit(CONCURRENT_SNAPSHOTS);
  }

  async #publish({ id, manifest }: Snapshot): Promise<void> {
    await this.publishLayers(vmm.layersOf(vmm.parseManifest(manifest)));
    await this.parts.db.update(snapshots).set({ uploadedAt: new Date() }).where(eq(snapshots.id, id));
  }

  async #publishAside(snapshot: Snapshot): Promise<void> {
    const { id } = snapshot;
    this.#busy.add(id);
    try {
      await this.#publish(snapshot);
      this.#failedAtMs.delete(id);
    } catch (err) {
      if (!this.#failedAtMs.has(id) && !this.#closed.signal.aborted) {
        this.parts.log.warn({ err, snapshotId: id }, "Cannot upload a snapshot; will keep trying");
      }
      this.#failedAtMs.set(id, Date.now());
    }
    this.#busy.delete(id);
    // The periodic call reports what goes wrong with it.
    await this.uploadWaiting().catch(() => {});
  }

  #upload(id: vmm.LayerId): Promise<unknown> {
    const { store, layers } = this.parts;
    const upload = this.#uploads.get(id)
      ?? vmm.uploadLayer(store, layers.dir, id, this.#closed.signal).finally(() => this.#uploads.delete(id));
    this.#uploads.set(id, upload);
    return upload;
  }
}
