/** Images made on the spot, from tar entries and from programs of this host. */
import { Buffer } from "node:buffer";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { OVERLAYBD_ANNOTATION } from "../../vmm/images/image.ts";
import { digestOf } from "../../vmm/sys/bytes.ts";

/** Strings are bytes, one to a character. A path that ends in a slash is a directory. */
export interface Entry {
  path: string;
  content?: string | Uint8Array;
  symlink?: string;
  hardLink?: string;
  /** The tar type flag, for devices and FIFOs. */
  flag?: string;
  device?: [number, number];
  mode?: number;
  uid?: number;
  gid?: number;
  xattrs?: Record<string, string>;
}

const padded = (bytes: Uint8Array) => Buffer.concat([bytes], Math.ceil(bytes.length / 512) * 512);

function tarHeader(flag: string, sizeBytes: number, mode = 0o644, device = [0, 0]) {
  const header = Buffer.alloc(512);
  const octal = (value: number, at: number, length: number) =>
    header.write(value.toString(8).padStart(length - 1, "0"), at);
  header.write("named-by-pax");
  [mode, 0, 0].forEach((value, index) => octal(value, 100 + index * 8, 8));
  octal(sizeBytes, 124, 12);
  octal(1_700_000_000, 136, 12);
  header.write(`        ${flag}`, 148);
  header.write("ustar\x0000", 257);
  device.forEach((value, index) => octal(value, 329 + index * 8, 8));
  octal(header.reduce((sum, byte) => sum + byte), 148, 8);
  return header;
}

function paxRecord([key, value]: [string, unknown]) {
  const body = ` ${key}=${value}\n`;
  let length = body.length;
  while (`${length}${body}`.length !== length) length++;
  return `${length}${body}`;
}

export function tarOf(entries: Entry[]) {
  const records = entries.flatMap(({ path, content = "", symlink, hardLink, uid, gid, xattrs = {}, ...entry }) => {
    const flag = entry.flag ?? (symlink ? "2" : hardLink ? "1" : path.endsWith("/") ? "5" : "0");
    const fields = Object.entries({ path, linkpath: symlink ?? hardLink, uid, gid }).filter(([, value]) => value);
    const attributes = Object.entries(xattrs).map(([name, value]) => paxRecord([`SCHILY.xattr.${name}`, value]));
    const pax = Buffer.from([...fields.map(paxRecord), ...attributes].join(""), "latin1");
    const data = typeof content === "string" ? Buffer.from(content, "latin1") : content;
    const mode = entry.mode ?? (flag === "5" ? 0o755 : 0o644);
    return [tarHeader("x", pax.length), padded(pax), tarHeader(flag, data.length, mode, entry.device), padded(data)];
  });
  return Buffer.concat([...records, Buffer.alloc(1024)]);
}

export interface Layer {
  blob: Uint8Array;
  diffId: string;
  annotations?: Record<string, string>;
}

export function layerOf(entries: Entry[], compress = (tar: Buffer): Uint8Array => gzipSync(tar, { level: 1 })): Layer {
  const tar = tarOf(entries);
  return { blob: compress(tar), diffId: digestOf(tar) };
}

export function overlaybdLayer(blob: Uint8Array): Layer {
  return { blob, diffId: digestOf(blob), annotations: { [`${OVERLAYBD_ANNOTATION}blob-digest`]: digestOf(blob) } };
}

export const OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json";
export const OCI_INDEX = "application/vnd.oci.image.index.v1+json";
export const json = (value: unknown) => Buffer.from(JSON.stringify(value));
export const descriptorOf = (mediaType: string, blob: Uint8Array) => ({
  mediaType,
  digest: digestOf(blob),
  size: blob.length,
});

export function imageOf(layers: Layer[], settings: object = {}, architecture = "amd64") {
  const rootfs = { type: "layers", diff_ids: layers.map(({ diffId }) => diffId) };
  const config = json({ architecture, os: "linux", config: settings, rootfs });
  const manifest = json({
    schemaVersion: 2,
    mediaType: OCI_MANIFEST,
    config: descriptorOf("application/vnd.oci.image.config.v1+json", config),
    layers: layers.map(({ blob, annotations }) => ({
      ...descriptorOf(`application/vnd.oci.image.layer.v1.tar${blob[0] === 0x1f ? "+gzip" : ""}`, blob),
      annotations,
    })),
  });
  return { manifest, config, blobs: [config, ...layers.map(({ blob }) => blob)] };
}
export type TestImage = ReturnType<typeof imageOf>;

/** Writes an OCI layout that holds the image under the name `latest`. */
export function writeLayout(dir: string, { manifest, blobs }: TestImage) {
  mkdirSync(`${dir}/blobs/sha256`, { recursive: true });
  for (const blob of [manifest, ...blobs]) writeFileSync(`${dir}/blobs/sha256/${digestOf(blob).slice(7)}`, blob);
  const annotations = { "org.opencontainers.image.ref.name": "latest" };
  const manifests = [{ ...descriptorOf(OCI_MANIFEST, manifest), annotations }];
  writeFileSync(`${dir}/index.json`, json({ schemaVersion: 2, manifests }));
  writeFileSync(`${dir}/oci-layout`, json({ imageLayoutVersion: "1.0.0" }));
  return dir;
}

/** A program of this host, with the libraries that it loads. */
export function hostProgram(path: string): Entry[] {
  const libraries = execFileSync("sh", ["-c", "ldd \"$0\" 2>/dev/null || true", path]).toString().match(/\/\S+/g) ?? [];
  return [path, ...libraries].map((file) => ({ path: file, content: readFileSync(file), mode: 0o755 }));
}

/** Like Docker's `busybox`: a shell and the usual tools, but no bash. */
export function busyboxEntries(): Entry[] {
  const applets = execFileSync("/bin/busybox", ["--list"]).toString().trim().split("\n");
  return [
    ...hostProgram("/bin/busybox"),
    ...applets.filter((name) => name !== "busybox").map((name) => ({ path: `bin/${name}`, symlink: "busybox" })),
    { path: "etc/passwd", content: "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n" },
    { path: "etc/group", content: "root:x:0:\nnogroup:x:65534:\n" },
    { path: "root/", mode: 0o700 },
    { path: "tmp/", mode: 0o1777 },
  ];
}

const CAP_NET_RAW = "\x01\0\0\x02\0\x20\0\0\0\0\0\0\0\0\0\0\0\0\0\0";

/** Layers that use every awkward feature of the format, all under /awkward. */
export function awkwardLayers(): Entry[][] {
  const deep = `${"a-long-directory-name/".repeat(12)}${"n".repeat(255)}`;
  const holey = Buffer.concat([
    Buffer.alloc(5000, 1),
    Buffer.alloc(3 * 2 ** 20),
    Buffer.alloc(7, 2),
    Buffer.alloc(9000),
  ]);
  const layers: Entry[][] = [[
    { path: "/" },
    { path: "setuid", content: "s", mode: 0o4755 },
    { path: "setgid-dir/", mode: 0o2770, uid: 70_000, gid: 3_000_000 },
    { path: "sticky/", mode: 0o1777, xattrs: { "user.dropped": "later" } },
    { path: "capable", content: "c", xattrs: { "security.capability": CAP_NET_RAW, "user.binary": "\xff\0\n\x80" } },
    { path: "wide-xattr", xattrs: { "user.wide": "w".repeat(2000) } },
    { path: "empty", mode: 0 },
    { path: "holey", content: holey },
    { path: "latin-\xe9 and \xc3\xa9", content: "names are bytes" },
    { path: deep, content: "deep" },
    { path: "short-link", symlink: "s".repeat(59), uid: 5 },
    { path: "long-link", symlink: "l".repeat(60) },
    { path: "null", flag: "3", device: [1, 3], mode: 0o666 },
    { path: "disk", flag: "4", device: [259, 70_000] },
    { path: "pipe", flag: "6" },
    { path: "linked", content: "shared", uid: 7 },
    { path: "linked-2", hardLink: "awkward/linked" },
    { path: "linked-3", hardLink: "awkward/linked" },
    { path: "gone", content: holey },
    { path: "gone-dir/sub/file", content: "x", xattrs: { "user.wide": "w".repeat(2000) } },
    { path: "opaque/old", content: "x" },
    { path: "opaque/both/old", content: "x" },
    { path: "becomes-file/child", content: "x" },
    { path: "becomes-dir", content: "x" },
    { path: "real/" },
    { path: "via", symlink: "/awkward/real" },
    { path: "up", symlink: "../../../../awkward/real" },
    ...Array.from({ length: 300 }, (_, n) => ({ path: `many/${"m".repeat(n % 40)}${n}`, content: `${n}` })),
  ], [
    { path: ".wh.gone" },
    { path: ".wh.gone-dir" },
    { path: ".wh.never-there" },
    { path: "opaque/both/" },
    { path: "opaque/both/new", content: "before the marker" },
    { path: "opaque/.wh..wh..opq" },
    { path: "opaque/new", content: "after the marker" },
    { path: "same-layer", content: "a whiteout hides only lower files" },
    { path: ".wh.same-layer" },
    { path: "becomes-file", content: "file" },
    { path: "becomes-dir/", mode: 0o700 },
    { path: "sticky/", mode: 0o1770, uid: 9, xattrs: { "user.added": "1" } },
    { path: "linked", content: "no longer shared" },
    { path: "linked-4", hardLink: "awkward/linked-2" },
    { path: "via/through-absolute", content: "1" },
    { path: "up/through-relative", content: "2" },
    { path: "../../../awkward/climbed", content: "3" },
    ...Array.from({ length: 280 }, (_, n) => ({ path: `many/.wh.${"m".repeat(n % 40)}${n}` })),
  ], [
    { path: "gone-dir/", mode: 0o711 },
    { path: ".wh.linked-3" },
  ]];
  return layers.map((entries) => entries.map((entry) => ({ ...entry, path: `awkward/${entry.path}` })));
}
