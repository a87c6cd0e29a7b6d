import { z } from "zod";
import type { BlobLocator } from "../remote/registry/blob-locator.ts";
import { DIGEST } from "../remote/registry/reference.ts";
import { type Chunks, digestOf, readAll, verified } from "../sys/bytes.ts";
import { VmmError } from "../sys/errors.ts";
import { parseDocument } from "../sys/json.ts";

/** An image whose manifest and configuration have been read, and whose layers have not. */
export interface Image extends Disposable {
  settings: ImageSettings;
  /** Lowest first. */
  layers: ImageLayer[];
}

/** Its ENV, WORKDIR and USER. */
export interface ImageSettings {
  env: Record<string, string>;
  workdir?: string;
  user?: string;
}

export interface ImageLayer {
  format: "tar" | "overlaybd";
  /** The digest of a tar layer once it is decompressed, or of an overlaybd layer as it is. */
  diffId: string;
  sizeBytes: number;
  /** Fails at the end if the bytes are not the layer's. */
  read(signal?: AbortSignal): Chunks;
  /** Present if parts of it can be fetched later. */
  locator?: BlobLocator;
}

/** A registry's repository, or an OCI layout. */
export interface BlobStore {
  readManifest(digest: string): Promise<Uint8Array>;
  readConfig(digest: string): Promise<Uint8Array>;
  /** Unverified, and no longer than `blob.size`. */
  readLayer(blob: Descriptor, signal?: AbortSignal): Chunks;
  locate?(blob: Descriptor): BlobLocator | undefined;
}

export const MAX_DOCUMENT_BYTES = 4 * 2 ** 20;
export const MAX_LAYER_BYTES = 32 * 2 ** 30;
export const MAX_IMAGE_LAYERS = 128;
const MAX_INDEX_DEPTH = 3;
const MAX_ENV_BYTES = 256 * 1024;
export const OVERLAYBD_ANNOTATION = "containerd.io/snapshot/overlaybd/";

const Descriptor = z.object({
  mediaType: z.string().default(""),
  digest: z.string().regex(DIGEST),
  size: z.int().min(0),
  annotations: z.record(z.string(), z.string()).nullish(),
  platform: z.object({ os: z.string(), architecture: z.string() }).nullish(),
});
export type Descriptor = z.infer<typeof Descriptor>;

export const Index = z.object({ manifests: z.array(Descriptor) });
const Manifest = z.object({ config: Descriptor, layers: z.array(Descriptor).nullable() });
const text = z.string().regex(/^[^\0]*$/).transform((value) => value.toWellFormed());
const Config = z.object({
  os: z.string().nullish(),
  architecture: z.string().nullish(),
  config: z.object({ Env: z.array(text).nullish(), WorkingDir: text.nullish(), User: text.nullish() }).nullish(),
  rootfs: z.object({ diff_ids: z.array(z.string().regex(DIGEST)).nullish() }),
});

/** Goes from a manifest, or an index of them, to the image for this machine. */
export async function resolveImage(store: BlobStore, document: Uint8Array): Promise<Omit<Image, keyof Disposable>> {
  const read = async (digest: string, what: "Manifest" | "Config") =>
    checkDigest(await store[`read${what}`](digest), digest, `The ${what.toLowerCase()}`);
  for (let depth = 0; depth <= MAX_INDEX_DEPTH; depth++) {
    const parsed = parseDocument(z.union([Manifest, Index]), document, "The image's manifest");
    if ("manifests" in parsed) {
      document = await read(choosePlatform(parsed.manifests).digest, "Manifest");
      continue;
    }
    const { settings, diffIds } = parseConfig(await read(parsed.config.digest, "Config"), parsed.layers?.length ?? 0);
    const layers = (parsed.layers ?? []).flatMap((blob, at) =>
      // That one holds a trace for prefetching, not files.
      blob.annotations?.[`${OVERLAYBD_ANNOTATION}acceleration-layer`] === "yes" ? [] : layerOf(store, blob, diffIds[at])
    );
    return { settings, layers };
  }
  throw new VmmError("invalid", `The image's indexes are nested more than ${MAX_INDEX_DEPTH} deep`);
}

export function parseConfig(document: Uint8Array, layerCount: number): { settings: ImageSettings; diffIds: string[] } {
  if (layerCount > MAX_IMAGE_LAYERS) {
    throw new VmmError("invalid", `The image has ${layerCount} layers, over the limit of ${MAX_IMAGE_LAYERS}`);
  }
  const { os, architecture, config, rootfs } = parseDocument(Config, document, "The image's configuration");
  const platform = `${os || "linux"}/${architecture || "amd64"}`;
  if (platform !== "linux/amd64") throw new VmmError("invalid", `The image is for ${platform}, not linux/amd64`);
  const diffIds = rootfs.diff_ids ?? [];
  if (diffIds.length !== layerCount) {
    throw new VmmError("invalid", `The image has ${layerCount} layers, but its configuration lists ${diffIds.length}`);
  }
  if (JSON.stringify(config ?? {}).length > MAX_ENV_BYTES) {
    throw new VmmError("invalid", `The image's environment is over the limit of ${MAX_ENV_BYTES} bytes`);
  }
  const pairs = (config?.Env ?? []).map((entry) => /^([^=]+)=(.*)$/s.exec(entry)?.slice(1)).filter((pair) => !!pair);
  const env = Object.fromEntries(pairs);
  return { settings: { env, workdir: config?.WorkingDir || undefined, user: config?.User || undefined }, diffIds };
}

export function readDocument(chunks: Chunks, what: string): Promise<Uint8Array> {
  return readAll(chunks, MAX_DOCUMENT_BYTES, what);
}

export function checkDigest(document: Uint8Array, digest: string, what: string): Uint8Array {
  if (digestOf(document) === digest) return document;
  throw new VmmError("invalid", `${what} is corrupt: its digest is ${digestOf(document)}, not ${digest}`);
}

function choosePlatform(manifests: Descriptor[]): Descriptor {
  const platforms = manifests.map(({ platform }) => platform ? `${platform.os}/${platform.architecture}` : "any");
  const chosen = manifests[platforms.indexOf("linux/amd64")] ?? manifests[platforms.indexOf("any")];
  if (chosen) return chosen;
  const offered = [...new Set(platforms)].join(", ").slice(0, 200) || "nothing";
  throw new VmmError("invalid", `The image has no linux/amd64 variant. It offers ${offered}`);
}

function layerOf(store: BlobStore, blob: Descriptor, diffId: string): ImageLayer {
  const what = `Layer ${blob.digest}`;
  const refuse = (why: string) => new VmmError("invalid", `${what} ${why}`);
  const annotation = (name: string) => blob.annotations?.[OVERLAYBD_ANNOTATION + name];
  const namedBlob = annotation("blob-digest");
  if (annotation("turbo-oci/target-digest") || (namedBlob && namedBlob !== blob.digest)) {
    throw refuse("is an index over another layer (Turbo OCI), which is not supported");
  }
  if ((annotation("blob-fs-type") || "ext4") !== "ext4") throw refuse("holds a filesystem other than ext4");
  if (blob.mediaType.includes("encrypted")) throw refuse("is encrypted");
  const isOverlaybd = !!namedBlob || /overlaybd|zfile/.test(blob.mediaType);
  const locator = store.locate?.(blob);
  if (blob.size > MAX_LAYER_BYTES && !(isOverlaybd && locator)) {
    throw refuse(`is over the limit of ${MAX_LAYER_BYTES} bytes`);
  }
  return {
    format: isOverlaybd ? "overlaybd" : "tar",
    diffId: isOverlaybd ? blob.digest : diffId,
    sizeBytes: blob.size,
    read: (signal) => verified(store.readLayer(blob, signal), blob.digest, what),
    locator,
  };
}
