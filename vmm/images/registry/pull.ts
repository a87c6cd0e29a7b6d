import { REGISTRY_RETRIES, RegistrySession, type RepositoryAddress } from "../../remote/registry/session.ts";
import { limited } from "../../sys/bytes.ts";
import { withRetries } from "../../sys/retry.ts";
import { type BlobStore, checkDigest, type Image, readDocument, resolveImage } from "../image.ts";
import { DIGEST } from "../reference.ts";

const MANIFEST_TYPES = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(", ");

export interface PullOptions {
  signal?: AbortSignal;
  silenceLimitMs?: number;
}

/** `version` is a tag or a digest. */
export async function openRegistryImage(
  address: RepositoryAddress,
  version: string,
  { signal, silenceLimitMs }: PullOptions = {},
): Promise<Image> {
  const session = new RegistrySession(address, "pull", silenceLimitMs);
  const name = `image ${address.repository}${DIGEST.test(version) ? "@" : ":"}${version}`;
  const fetchDocument = (path: string, what: string) =>
    withRetries(`pull ${name}`, { ...REGISTRY_RETRIES, signal }, async () => {
      const { body } = await session.request(path, name, { headers: { accept: MANIFEST_TYPES }, signal });
      return await readDocument(body, what);
    });

  const store: BlobStore = {
    readManifest: (version) => fetchDocument(`manifests/${version}`, "The image's manifest"),
    readConfig: (digest) => fetchDocument(`blobs/${digest}`, "The image's configuration"),
    async *readLayer({ digest, size }, signal) {
      const { body } = await session.request(`blobs/${digest}`, `layer ${digest}`, { signal });
      yield* limited(body, size, `Layer ${digest}`);
    },
    locate: ({ digest, size }) => ({ ...address, digest, sizeBytes: size }),
  };
  try {
    const document = await store.readManifest(version);
    if (DIGEST.test(version)) checkDigest(document, version, "The manifest");
    return { ...await resolveImage(store, document), [Symbol.dispose]: () => session.close() };
  } catch (error) {
    session.close();
    throw error;
  }
}
