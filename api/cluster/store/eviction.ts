import { and, eq, inArray } from "drizzle-orm";
import { statfs } from "node:fs/promises";
import { isLayerId, type LayerId, type LayerStore } from "../../../vmm/index.ts";
import { ifExists, namesIn } from "../../../vmm/sys/files.ts";
import type { Database } from "../../db/database.ts";
import { storedLayers } from "../../db/schema/index.ts";

/** The share of the disk that eviction keeps free, beyond the reserve. */
const FREE_FRACTION = 0.15;
const IDS_PER_QUERY = 1000;

interface LocalCopy {
  id: LayerId;
  diskBytes: number;
  usedAtMs: number;
}

/**
 * Removes local copies of uploaded layers, coldest first, while the disk is short of room or the layers take more than
 * `maxBytes`. From then on they are read from the store.
 */
export async function evictLocalCopies(
  db: Database,
  layers: LayerStore,
  maxBytes: number,
  inUse: () => Promise<LayerId[]>,
): Promise<void> {
  const { blocks, bsize } = await statfs(layers.dir);
  const shortBytes = blocks * bsize * FREE_FRACTION - layers.freeBytes();
  if (shortBytes <= 0 && maxBytes === Infinity) return;
  const copies = await localCopies(layers);
  let excessBytes = Math.max(shortBytes, copies.reduce((sum, copy) => sum + copy.diskBytes, 0) - maxBytes);
  if (excessBytes <= 0) return;

  await layers.collect(async () => {
    const busy = new Set(await inUse());
    const idle = copies.filter(({ id }) => !busy.has(id)).sort((a, b) => a.usedAtMs - b.usedAtMs);
    const evicted = new Set<LayerId>();
    while (excessBytes > 0 && idle.length > 0) {
      const batch = idle.splice(0, IDS_PER_QUERY);
      const stored = await safelyStored(db, batch.map(({ id }) => id));
      for (const { id, diskBytes } of batch) {
        if (excessBytes <= 0 || !stored.has(id)) continue;
        evicted.add(id);
        excessBytes -= diskBytes;
      }
    }
    return (await namesIn(layers.dir)).map((name) => name.split(".")[0]).filter((id) => !evicted.has(id));
  });
}

async function localCopies(layers: LayerStore): Promise<LocalCopy[]> {
  const copies: LocalCopy[] = [];
  for (const id of (await namesIn(layers.dir)).filter(isLayerId)) {
    const stat = await ifExists(Deno.stat(layers.path(id)));
    // Removing a hard link to set-up's cache would free nothing.
    if (stat?.nlink === 1) {
      copies.push({ id, diskBytes: stat.blocks! * 512, usedAtMs: Math.max(+stat.atime!, +stat.mtime!) });
    }
  }
  return copies;
}

/** Not those that a collector has begun to count down. */
async function safelyStored(db: Database, ids: LayerId[]): Promise<Set<LayerId>> {
  const rows = await db.select({ id: storedLayers.id }).from(storedLayers)
    .where(and(inArray(storedLayers.id, ids), eq(storedLayers.state, "stored"), eq(storedLayers.idlePasses, 0)));
  return new Set(rows.map(({ id }) => id));
}
