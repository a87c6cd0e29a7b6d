import { layerPath, newLayerId, type Stack } from "../layers/layer-id.ts";
import { MAX_IMAGE_BYTES } from "../layers/lsmt.ts";
import { layerFromRawImage } from "../layers/raw-image.ts";
import { digestOf } from "../sys/bytes.ts";
import { VmmError } from "../sys/errors.ts";
import type { Image, ImageLayer } from "./image.ts";
import { adoptOverlaybdImage } from "./overlaybd.ts";
import { formatDisk, unpackLayer } from "./unpack/unpack-layer.ts";
import { type Disk, formatMiB, type Workspace, writeScratchFile } from "./workspace.ts";

export const DEFAULT_DISK_BYTES = 16 * 2 ** 30;

/** Remembers the disk that each chain of layers gives, so that images with a common base share it. */
export interface ChainCache {
  has(key: string): Promise<boolean>;
  /** Gives the stack kept under that key, or makes, syncs and keeps it. Its layers are held for the job. */
  ensure(key: string, make: () => Promise<Stack>): Promise<Stack>;
}

/** Raise it when the same layers would give another disk than before. */
const CONVERSION_VERSION = 1;
const PARALLEL_DOWNLOADS = 3;

/** Turns an image into a disk. One in overlaybd format is not downloaded, and has a size of its own. */
export async function diskOfImage(
  image: Image,
  sizeBytes: number | undefined,
  cache: ChainCache,
  workspace: Workspace,
): Promise<Disk> {
  if (image.layers.every(({ format }) => format === "tar")) {
    sizeBytes ??= DEFAULT_DISK_BYTES;
    if (sizeBytes > MAX_IMAGE_BYTES) {
      throw new VmmError("invalid", `A disk may have ${formatMiB(MAX_IMAGE_BYTES)} at most`);
    }
    return { stack: await convertLayers(image.layers, sizeBytes, cache, workspace), sizeBytes };
  }
  if (image.layers.some(({ format }) => format === "tar")) {
    throw new VmmError("invalid", "The image mixes overlaybd layers with ordinary ones, which is not supported");
  }
  const disk = await adoptOverlaybdImage(image.layers, workspace);
  if (sizeBytes !== undefined && sizeBytes > disk.sizeBytes) {
    throw new VmmError("invalid", `An overlaybd image keeps its size, and this one has ${formatMiB(disk.sizeBytes)}`);
  }
  return disk;
}

async function convertLayers(layers: ImageLayer[], sizeBytes: number, cache: ChainCache, workspace: Workspace) {
  const emptyKey = digestOf(`ext4 ${CONVERSION_VERSION} ${sizeBytes}`);
  let key = emptyKey;
  const keys = layers.map(({ diffId }) => key = digestOf(`${key} ${diffId}`));
  const isCached = await Promise.all(keys.map((key) => cache.has(key)));

  await using downloads = new Downloads(layers, workspace);
  let stack = await cache.ensure(emptyKey, () => emptyFilesystem(sizeBytes, workspace));
  for (const [at, layer] of layers.entries()) {
    const name = `Layer ${at + 1} of ${layers.length} (${formatMiB(layer.sizeBytes)})`;
    if (isCached[at]) workspace.report(`${name} is cached`);
    stack = await cache.ensure(keys[at], async () => {
      workspace.report(`${name}: pulling and unpacking`);
      for (let next = at + 1; next < Math.min(at + PARALLEL_DOWNLOADS, layers.length); next++) {
        if (!isCached[next]) downloads.pathOf(next);
      }
      const blobPath = await downloads.pathOf(at);
      const converted = await applyToStack(stack, sizeBytes, { blobPath, diffId: layer.diffId }, workspace);
      await Deno.remove(blobPath);
      return converted;
    });
  }
  return stack;
}

async function emptyFilesystem(sizeBytes: number, { scratchDir, layersDir, hold }: Workspace): Promise<Stack> {
  const id = newLayerId();
  hold(id);
  await formatDisk(`${scratchDir}/${id}`, sizeBytes);
  await layerFromRawImage(`${scratchDir}/${id}`, layerPath(layersDir, id));
  await Deno.remove(`${scratchDir}/${id}`);
  return [id];
}

async function applyToStack(
  stack: Stack,
  sizeBytes: number,
  layer: { blobPath: string; diffId: string },
  { storage, scratchDir, hold, assertRoomFor, signal }: Workspace,
): Promise<Stack> {
  const id = newLayerId();
  const owner = `image${id}`;
  hold(id);
  await using undo = new AsyncDisposableStack();
  const emptyDir = undo.adopt(await Deno.makeTempDir({ dir: scratchDir }), Deno.remove);
  undo.defer(() => storage.release(owner));
  const diskPath = await storage.openDisk(owner, stack, sizeBytes);
  try {
    await unpackLayer({ ...layer, diskPath, emptyDir, maxUncompressedBytes: 2 * sizeBytes }, signal);
  } catch (error) {
    // To the unpacker, a host at its reserve is only a failed write.
    assertRoomFor(2 ** 20);
    throw error;
  }
  return await storage.sealDisk(owner, id);
}

/** Layers on their way to the scratch directory, so that later ones arrive while earlier ones are unpacked. */
class Downloads implements AsyncDisposable {
  readonly #paths = new Map<number, Promise<string>>();
  readonly #ended = new AbortController();

  constructor(private readonly layers: ImageLayer[], private readonly workspace: Workspace) {}

  /** Starts the download unless it is under way. */
  pathOf(at: number): Promise<string> {
    if (!this.#paths.has(at)) {
      const signal = AbortSignal.any([this.workspace.signal, this.#ended.signal]);
      const path = `${this.workspace.scratchDir}/layer-${at}`;
      const download = writeScratchFile({ ...this.workspace, signal }, path, this.layers[at].read(signal));
      this.#paths.set(at, download.then(() => path));
      this.#paths.get(at)!.catch(() => {});
    }
    return this.#paths.get(at)!;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#ended.abort();
    await Promise.allSettled(this.#paths.values());
  }
}
