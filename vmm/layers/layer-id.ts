import { VmmError } from "../sys/errors.ts";

/** Names an immutable file in the layers directory: a sealed layer, or a snapshot's device state. */
export type LayerId = string;

/** Lowest layer first. */
export type Stack = readonly LayerId[];

const LAYER_ID = /^[0-9a-f]{32}$/;

export function newLayerId(): LayerId {
  return crypto.randomUUID().replaceAll("-", "");
}

export function isLayerId(name: string): boolean {
  return LAYER_ID.test(name);
}

export function assertLayerId(id: string): void {
  if (!isLayerId(id)) throw new VmmError("invalid", `Not a layer id: ${JSON.stringify(id)}`);
}

export function layerPath(layersDir: string, id: LayerId): string {
  assertLayerId(id);
  return `${layersDir}/${id}`;
}
