import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { type LayerId, layerPath, newLayerId } from "../../layers/layer-id.ts";
import { hasLsmtMagic } from "../../layers/lsmt.ts";
import { REGISTRY_RETRIES, RegistrySession, type RepositoryAddress } from "../../remote/registry/session.ts";
import { compressFile } from "../../remote/zfile/writer.ts";
import { digestOf, readAll } from "../../sys/bytes.ts";
import { VmmError } from "../../sys/errors.ts";
import type { HttpRequest } from "../../sys/http.ts";
import { withRetries } from "../../sys/retry.ts";
import { readRange } from "../archive.ts";
import { type ImageSettings, OVERLAYBD_ANNOTATION } from "../image.ts";
import { type Disk, type Workspace, writeScratchFile } from "../workspace.ts";

const MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json";
/** A registry may take long to store a large blob, and says nothing meanwhile. */
const PUSH_SILENCE_LIMIT_MS = 120_000;

interface Blob {
  digest: string;
  size: number;
}

/** Publishes a disk as an overlaybd image, layer by layer, and returns its manifest's digest. */
export async function pushDisk(
  disk: Disk,
  { env, workdir, user }: ImageSettings,
  target: { address: RepositoryAddress; tag: string },
  workspace: Workspace,
): Promise<string> {
  const { signal } = workspace;
  using undo = new DisposableStack();
  const session = new RegistrySession(target.address, "pull,push", PUSH_SILENCE_LIMIT_MS);
  undo.defer(() => session.close());

  const layers = [];
  for (const id of disk.stack) {
    const path = `${workspace.scratchDir}/${id}`;
    const blob = await compressLayer(await plainLayerPath(id, workspace), path, workspace);
    await uploadBlob(session, blob, () => readRange(path, 0, blob.size), signal);
    await Deno.remove(path);
    const facts = { "blob-digest": blob.digest, "blob-size": `${blob.size}`, "blob-fs-type": "ext4", version: "0.1.0" };
    const prefixed = Object.entries(facts).map(([key, fact]) => [OVERLAYBD_ANNOTATION + key, fact]);
    const annotations = Object.fromEntries(prefixed);
    layers.push({ mediaType: "application/vnd.oci.image.layer.v1.tar", ...blob, annotations });
  }

  const config = Buffer.from(JSON.stringify({
    architecture: "amd64",
    os: "linux",
    config: { Env: Object.entries(env).map((pair) => pair.join("=")), WorkingDir: workdir, User: user },
    rootfs: { type: "layers", diff_ids: layers.map(({ digest }) => digest) },
  }));
  const configBlob = { digest: digestOf(config), size: config.length };
  await uploadBlob(session, configBlob, () => [config], signal);

  const manifest = Buffer.from(JSON.stringify({
    schemaVersion: 2,
    mediaType: MANIFEST_TYPE,
    config: { mediaType: "application/vnd.oci.image.config.v1+json", ...configBlob },
    layers,
  }));
  const headers = { "content-type": MANIFEST_TYPE, "content-length": `${manifest.length}` };
  const request = { method: "PUT", headers, body: () => [manifest], signal };
  const put = () => session.request(`manifests/${target.tag}`, "the upload", request);
  (await withRetries("push the manifest", { ...REGISTRY_RETRIES, signal }, put)).discard();
  return digestOf(manifest);
}

/** A layer that is remote or compressed is first copied out through the storage daemon. */
async function plainLayerPath(id: LayerId, { layersDir, storage, hold }: Workspace): Promise<string> {
  const head = await readAll(readRange(layerPath(layersDir, id), 0, 512), 512, "A header").catch(() => undefined);
  if (head && hasLsmtMagic(head)) return layerPath(layersDir, id);
  const copy = newLayerId();
  hold(copy);
  await storage.merge([id], copy);
  return layerPath(layersDir, copy);
}

async function compressLayer(from: string, to: string, workspace: Workspace): Promise<Blob> {
  const hash = createHash("sha256");
  async function* hashed() {
    for await (const chunk of compressFile(from)) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await writeScratchFile(workspace, to, hashed());
  return { digest: `sha256:${hash.digest("hex")}`, size: (await Deno.stat(to)).size };
}

function uploadBlob(session: RegistrySession, blob: Blob, body: HttpRequest["body"], signal: AbortSignal) {
  const what = `the upload to ${session.address.repository}`;
  return withRetries(`push ${blob.digest}`, { ...REGISTRY_RETRIES, signal }, async () => {
    try {
      return (await session.request(`blobs/${blob.digest}`, what, { method: "HEAD", signal })).discard();
    } catch (error) {
      if (!(error instanceof VmmError && error.code === "not_found")) throw error;
    }
    const empty = { "content-length": "0" };
    const opened = await session.request("blobs/uploads/", what, { method: "POST", headers: empty, signal });
    opened.discard();
    const url = URL.parse(opened.header("location") ?? "", opened.url);
    if (!url) throw new VmmError("invalid", `${opened.url.host} did not say where to upload to`);
    url.search += `${url.search && "&"}digest=${blob.digest}`;
    const headers = { "content-type": "application/octet-stream", "content-length": `${blob.size}` };
    (await session.request(url, what, { method: "PUT", headers, body, signal })).discard();
  });
}
