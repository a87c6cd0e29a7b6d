import { LRUCache } from "lru-cache";
import { DIGEST } from "../../remote/registry/reference.ts";
import { REGISTRY_RETRIES, RegistrySession, type RepositoryAddress } from "../../remote/registry/session.ts";
import { digestOf } from "../../sys/bytes.ts";
import { VmmError } from "../../sys/errors.ts";
import { withRetries } from "../../sys/retry.ts";
import { type BlobStore, checkDigest, type Image, readDocument, resolveImage } from "../image.ts";
import { downloadBlob } from "./download.ts";

const MANIFEST_TYPES = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(", ");

const MANIFEST_CACHE_BYTES = 32 * 2 ** 20;

/** Manifests by repository and digest. Docker Hub counts each GET of one against a quota, and no HEAD. */
export type ManifestCache = LRUCache<string, Uint8Array>;

export function newManifestCache(): ManifestCache {
  return new LRUCache({ maxSize: MANIFEST_CACHE_BYTES, sizeCalculation: ({ length }) => length + 1024 });
}

export interface PullOptions {
  manifests?: ManifestCache;
  signal?: AbortSignal;
  silenceLimitMs?: number;
}

/** `version` is a tag or a digest. */
export async function openRegistryImage(
  address: RepositoryAddress,
  version: string,
  { manifests, signal, silenceLimitMs }: PullOptions = {},
): Promise<Image> {
  const session = new RegistrySession(address, "pull", silenceLimitMs);
  const name = `image ${address.repository}${DIGEST.test(version) ? "@" : ":"}${version}`;
  const request = { headers: { accept: MANIFEST_TYPES }, signal };
  const retrying = <T>(attempt: () => Promise<T>) =>
    withRetries(`pull ${name}`, { ...REGISTRY_RETRIES, signal }, attempt);
  const fetchDocument = (path: string, what: string) =>
    retrying(async () => await readDocument((await session.request(path, name, request)).body, what));
  const keyOf = (digest: string): string => `${address.origin}/${address.repository}@${digest}`;

  /** Also shows that the caller may read it. After a refusal, the GET that follows says why. */
  async function askForDigest(): Promise<string | undefined> {
    const head = () => session.request(`manifests/${version}`, name, { ...request, method: "HEAD" });
    const response = await retrying(head).catch((error) => {
      if (!(error instanceof VmmError) || error.code === "unavailable") throw error;
    });
    response?.discard();
    return response?.header("docker-content-digest");
  }

  async function fetchManifest(version: string): Promise<Uint8Array> {
    const document = await fetchDocument(`manifests/${version}`, "The image's manifest");
    manifests?.set(keyOf(digestOf(document)), document);
    return document;
  }

  const store: BlobStore = {
    readManifest: async (digest) => manifests?.get(keyOf(digest)) ?? await fetchManifest(digest),
    readConfig: (digest) => fetchDocument(`blobs/${digest}`, "The image's configuration"),
    readLayer: (blob, signal) => downloadBlob(session, blob, signal),
    // A caller's own password cannot be looked up later. It would have to be stored, and would expire.
    locate: ({ digest, size }) => address.credentials ? undefined : { ...address, digest, sizeBytes: size },
  };
  try {
    const digest = manifests && await askForDigest();
    const document = digest && manifests.get(keyOf(digest)) || await fetchManifest(version);
    if (DIGEST.test(version)) checkDigest(document, version, "The manifest");
    return { ...await resolveImage(store, document), [Symbol.dispose]: () => session.close() };
  } catch (error) {
    session.close();
    throw error;
  }
}
