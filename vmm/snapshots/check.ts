import pMap from "p-map";
import type { LayerId } from "../layers/layer-id.ts";
import type { Storage } from "../storage/client/storage.ts";
import type { LayerCheck } from "../storage/protocol.ts";
import { VmmError } from "../sys/errors.ts";
import type { DeviceStateRef, LayerStore } from "./layer-store.ts";
import { layersOf, type Manifest } from "./manifest.ts";

export type { LayerCheck };

/** Guests share the disk and the storage daemon with a check. */
const FILES_AT_ONCE = 2;

/** Reads those of the files that `checks` does not have yet, and adds them. `memory` names a device state among them. */
export async function checkStoredData(
  { storage, layers }: { storage: Storage; layers: LayerStore },
  files: readonly LayerId[],
  checks: Map<LayerId, LayerCheck>,
  memory?: DeviceStateRef,
): Promise<void> {
  await pMap(new Set(files.filter((id) => !checks.has(id))), async (id) => {
    checks.set(id, await (id === memory?.deviceState ? layers.checkDeviceState(memory) : storage.checkLayer(id)));
  }, { concurrency: FILES_AT_ONCE });
}

/** A guest that cannot read a page just dies. If a start has failed so, this gives the error that says why. */
export async function explainDamage(error: unknown, storage: Storage, snapshot: Manifest): Promise<unknown> {
  if (error instanceof VmmError && error.code !== "unavailable") return error;
  const damage = await storage.damageIn(layersOf(snapshot)).catch(() => undefined);
  return damage ? new VmmError("damaged", damage, { cause: error }) : error;
}
