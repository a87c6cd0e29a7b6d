import { createReadStream } from "node:fs";
import { posix } from "node:path";
import { z } from "zod";
import { type Chunks, limited } from "../sys/bytes.ts";
import { VmmError } from "../sys/errors.ts";
import { parseDocument } from "../sys/json.ts";
import { type BlobStore, type Image, Index, parseConfig, readDocument, resolveImage } from "./image.ts";
import { readTar } from "./unpack/tar-reader.ts";

/** skopeo's spelling: a transport, an absolute path, and which image if the file has several. */
const LOCAL_IMAGE = /^(oci|oci-archive|docker-archive):(\/[^:\0]*)(?::(.+))?$/s;
const NAME_ANNOTATIONS = ["org.opencontainers.image.ref.name", "io.containerd.image.name"];
const CHUNK_BYTES = 2 ** 20;

const DockerManifest = z.array(
  z.object({ Config: z.string(), RepoTags: z.array(z.string()).nullish(), Layers: z.array(z.string()) }),
);

/** Finds a file in a directory or an archive. */
type Members = (name: string) => Promise<{ sizeBytes: number; read(): Chunks }>;

export function isLocalImage(text: string): boolean {
  return LOCAL_IMAGE.test(text);
}

/** Opens an OCI layout, a tar of one, or the output of `docker save`, on this host's disk. */
export async function openLocalImage(text: string): Promise<Image> {
  const [, transport, path, name] = LOCAL_IMAGE.exec(text)!;
  const info = await Deno.stat(path).catch(() => undefined);
  if (!(transport === "oci" ? info?.isDirectory : info?.isFile)) {
    throw new VmmError("not_found", `The server has no ${transport === "oci" ? "directory" : "file"} ${path}`);
  }
  const members = transport === "oci" ? directoryMembers(path) : await archiveMembers(path);
  const image = await (transport === "docker-archive" ? readDockerSave : readLayout)(members, name);
  return { ...image, [Symbol.dispose]() {} };
}

export async function openDockerSave(path: string): Promise<Image> {
  return { ...await readDockerSave(await archiveMembers(path), undefined), [Symbol.dispose]() {} };
}

async function readLayout(members: Members, name: string | undefined) {
  const blob = (digest: string) => `blobs/${digest.replace(":", "/")}`;
  const store: BlobStore = {
    readManifest: (digest) => readMember(members, blob(digest)),
    readConfig: (digest) => readMember(members, blob(digest)),
    async *readLayer({ digest, size }) {
      yield* limited((await members(blob(digest))).read(), size, `Layer ${digest}`);
    },
  };
  const index = await readMember(members, "index.json");
  const { manifests } = parseDocument(Index, index, "index.json");
  if (!name && manifests.every(({ platform }) => platform)) return await resolveImage(store, index);
  const chosen = choose(
    manifests,
    name,
    ({ annotations }) => NAME_ANNOTATIONS.flatMap((key) => annotations?.[key] ?? []),
  );
  return await resolveImage(store, new TextEncoder().encode(JSON.stringify({ manifests: [chosen] })));
}

async function readDockerSave(members: Members, name: string | undefined) {
  const images = parseDocument(DockerManifest, await readMember(members, "manifest.json"), "manifest.json");
  const { Config, Layers } = choose(images, name, ({ RepoTags }) => RepoTags ?? []);
  const { settings, diffIds } = parseConfig(await readMember(members, Config), Layers.length);
  // Such a layer has no digest but its diff id, which unpacking checks.
  const layers = Layers.map(async (path, at) => ({
    format: "tar" as const,
    diffId: diffIds[at],
    ...await members(path),
  }));
  return { settings, layers: await Promise.all(layers) };
}

function choose<T>(images: T[], name: string | undefined, namesOf: (image: T) => string[]): T {
  const matches = name ? images.filter((image) => namesOf(image).includes(name)) : images;
  if (matches.length === 1) return matches[0];
  const names = images.flatMap(namesOf).join(", ").slice(0, 500) || "none";
  throw new VmmError("not_found", `Name one image after the path and a colon. The names there: ${names}`);
}

async function readMember(members: Members, name: string): Promise<Uint8Array> {
  return await readDocument((await members(name)).read(), name);
}

function directoryMembers(dir: string): Members {
  return async (name) => {
    const info = await Deno.stat(`${dir}/${name}`).catch(() => undefined);
    if (!info?.isFile) throw new VmmError("invalid", `${dir} lacks ${name}`);
    return { sizeBytes: info.size, read: () => readRange(`${dir}/${name}`, 0, info.size) };
  };
}

async function archiveMembers(path: string): Promise<Members> {
  const files = new Map<string, { sizeBytes: number; contentOffset: number }>();
  const links = new Map<string, string>();
  for await (const entry of readTar(readRange(path, 0, Infinity))) {
    const name = posix.resolve("/", entry.path);
    if (entry.kind === "file") files.set(name, entry);
    // `docker save` stores a repeated layer once.
    if (entry.kind === "symlink") links.set(name, posix.resolve(name, "..", entry.linkTarget));
  }
  return (name) => {
    const absolute = posix.resolve("/", name);
    const file = files.get(links.get(absolute) ?? absolute);
    if (!file) return Promise.reject(new VmmError("invalid", `${path} lacks ${name}`));
    const { sizeBytes, contentOffset } = file;
    return Promise.resolve({ sizeBytes, read: () => readRange(path, contentOffset, sizeBytes) });
  };
}

export async function* readRange(path: string, start: number, length: number): AsyncGenerator<Uint8Array> {
  if (length > 0) yield* createReadStream(path, { start, end: start + length - 1, highWaterMark: CHUNK_BYTES });
}
