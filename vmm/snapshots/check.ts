import pMap from "p-map";
import type { LayerId } from "../layers/layer-id.ts";
import type { Storage } from "../storage/client/storage.ts";
import type { LayerCheck } from "../storage/protocol.ts";
import { VmmError } from "../sys/errors.ts";
import type { LayerStore } from "./layer-store.ts";
import { layersOf, type Manifest } from "./manifest.ts";

export type { LayerCheck };

/** Guests share the disk and the storage daemon with a check. */
const FILES_AT_ONCE = 2;

/** Reads, once, every file that the snapshots need and every one of `otherLayers`. The caller keeps them from collection. */
export async function checkStoredData(
  { storage, layers }: { storage: Storage; layers: LayerStore },
  snapshots: readonly Manifest[],
  otherLayers: readonly LayerId[],
): Promise<Map<LayerId, LayerCheck>> {
  const deviceStates = new Map(snapshots.flatMap(({ memory }) => memory ? [[memory.deviceState, memory]] : []));
  const check = async (id: LayerId): Promise<[LayerId, LayerCheck]> => {
    const saved = deviceStates.get(id);
    return [id, await (saved ? layers.checkDeviceState(saved) : storage.checkLayer(id))];
  };
  return new Map(
    await pMap(new Set([...snapshots.flatMap(layersOf), ...otherLayers]), check, { concurrency: FILES_AT_ONCE }),
  );
}

/** A guest that cannot read a page just dies. If a start has failed so, this gives the error that says why. */
export async function explainDamage(error: unknown, storage: Storage, snapshot: Manifest): Promise<unknown> {
  if (error instanceof VmmError && error.code !== "unavailable") return error;
  const damage = await storage.damageIn(layersOf(snapshot)).catch(() => undefined);
  return damage ? new VmmError("damaged", damage, { cause: error }) : error;
}
