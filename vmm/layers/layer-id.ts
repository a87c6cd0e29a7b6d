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

export function layerPath(layersDir: string, id: LayerId): string {
  if (!isLayerId(id)) throw new TypeError(`Not a layer id: ${JSON.stringify(id)}`);
  return `${layersDir}/${id}`;
}
