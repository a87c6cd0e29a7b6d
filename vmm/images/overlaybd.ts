import type { ByteSource } from "../layers/byte-source.ts";
import { openFileSource } from "../layers/file-source.ts";
import { type LayerId, layerPath } from "../layers/layer-id.ts";
import { readLayerIndex } from "../layers/lsmt.ts";
import { type BlobLocator, BlobRangeReader } from "../remote/registry/blob-locator.ts";
import { REGISTRY_RETRIES } from "../remote/registry/session.ts";
import { isStub, writeStub } from "../remote/stub.ts";
import { headOf, unwrapBlob } from "../remote/unwrap.ts";
import { digestOf } from "../sys/bytes.ts";
import { VmmError } from "../sys/errors.ts";
import { syncPath } from "../sys/files.ts";
import { withRetries } from "../sys/retry.ts";
import type { ImageLayer } from "./image.ts";
import { type Disk, type Workspace, writeScratchFile } from "./workspace.ts";

/** Makes a disk of layers that are in overlaybd format already. Those in a registry stay there. */
export async function adoptOverlaybdImage(layers: ImageLayer[], workspace: Workspace): Promise<Disk> {
  const stack: LayerId[] = [];
  for (const layer of layers) {
    stack.push(await (layer.locator ? addStub(layer.locator, workspace) : addCopy(layer, workspace)));
  }
  workspace.report(`The image is in overlaybd format: its ${layers.length} layers need no unpacking`);
  const top = layers.at(-1)!;
  const source = top.locator
    ? remoteSource(top.locator, workspace.signal)
    : openFileSource(layerPath(workspace.layersDir, stack.at(-1)!));
  try {
    const { sizeBytes } = await readLayerIndex(await unwrapBlob(source, `Layer ${top.diffId}`), top.diffId);
    return { stack, sizeBytes };
  } finally {
    source.close();
  }
}

/**
 * The id also names the layer's cached blocks, which no digest vouches for. So it covers where they come from, and no
 * registry can poison another's layers. Each node that reads the stub has an auth file of its own.
 */
async function addStub({ authFile: _, ...locator }: BlobLocator, { layersDir, hold }: Workspace): Promise<LayerId> {
  const id = idOf(JSON.stringify(locator));
  hold(id);
  await writeStub(layerPath(layersDir, id), locator);
  return id;
}

async function addCopy(layer: ImageLayer, workspace: Workspace): Promise<LayerId> {
  const id = idOf(layer.diffId);
  const path = `${workspace.scratchDir}/${id}`;
  await writeScratchFile(workspace, path, layer.read(workspace.signal));
  const copy = openFileSource(path);
  // As a stub, it would choose where the storage daemon connects to.
  if (isStub(await headOf(copy).finally(copy.close))) {
    throw new VmmError("invalid", `Layer ${layer.diffId} is not in overlaybd format`);
  }
  // It may replace an earlier copy, which is known to be synced.
  await syncPath(path);
  workspace.hold(id);
  await Deno.rename(path, layerPath(workspace.layersDir, id));
  return id;
}

function idOf(origin: string): LayerId {
  return digestOf(origin).slice(-32);
}

function remoteSource(locator: BlobLocator, signal: AbortSignal): ByteSource {
  const reader = new BlobRangeReader(locator);
  return {
    sizeBytes: locator.sizeBytes,
    read: (target, offset) =>
      withRetries(`read layer ${locator.digest}`, { ...REGISTRY_RETRIES, signal }, async () => {
        target.set(await reader.read(offset, target.length, signal));
      }),
    close: () => reader.close(),
  };
}
