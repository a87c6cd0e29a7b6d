import * as fc from "fast-check";
import { Buffer } from "node:buffer";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { gzipSync, zstdCompressSync } from "node:zlib";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { applyLayer } from "../../vmm/images/unpack/apply-layer.ts";
import { BlockCache } from "../../vmm/images/unpack/block-cache.ts";
import { Inodes } from "../../vmm/images/unpack/inodes.ts";
import { loadLibext2fs } from "../../vmm/images/unpack/libext2fs.ts";
import { readTar } from "../../vmm/images/unpack/tar-reader.ts";
import { formatDisk, unpackLayer } from "../../vmm/images/unpack/unpack-layer.ts";
import { digestOf } from "../../vmm/sys/bytes.ts";
import { VmmError } from "../../vmm/sys/errors.ts";
import { awkwardLayers, type Entry, type Layer, layerOf, tarOf } from "../support/image-fixtures.ts";

const DISK_BYTES = 64 * 2 ** 20;
const dir = mkdtempSync(`${tmpdir()}/brood-unpack-`);
mkdirSync(`${dir}/empty`);
afterAll(() => rmSync(dir, { recursive: true }));
const libext2fs = loadLibext2fs();

async function newDisk() {
  const path = `${dir}/${crypto.randomUUID()}`;
  await formatDisk(path, DISK_BYTES);
  return path;
}

function unpackConfined(diskPath: string, { blob, diffId }: Layer) {
  writeFileSync(`${dir}/blob`, blob);
  const limits = { emptyDir: `${dir}/empty`, maxUncompressedBytes: DISK_BYTES };
  return unpackLayer({ diskPath, blobPath: `${dir}/blob`, diffId, ...limits });
}

async function applyHere(diskPath: string, entries: Entry[]) {
  using disk = Deno.openSync(diskPath, { read: true, write: true });
  const inodes = new Inodes(libext2fs, new BlockCache(disk));
  await applyLayer(ReadableStream.from([tarOf(entries)]), inodes);
  inodes.close();
}

const debugfs = (disk: string, request: string) =>
  execFileSync("debugfs", ["-R", request, disk], { stdio: "pipe" }).toString("latin1");
const expectClean = (disk: string) =>
  expect(execFileSync("sh", ["-c", "e2fsck -fn \"$0\" 2>&1 && echo clean; true", disk]).toString()).toMatch(/clean\n$/);

test("awkward layers give a filesystem that e2fsck accepts", async () => {
  const disk = await newDisk();
  for (const entries of awkwardLayers()) {
    await unpackConfined(disk, layerOf(entries));
    expectClean(disk);
  }
  expect(debugfs(disk, "cat /awkward/linked-4")).toBe("shared");
  expect(debugfs(disk, "ea_list /awkward/capable")).toContain("user.binary (4) = ff 00 0a 80");
  expect(debugfs(disk, "ea_list /awkward/sticky")).not.toContain("dropped");
});

test("whatever the layers do, the filesystem stays consistent", async () => {
  const name = fc.constantFrom("a", "b", "c");
  const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
  const entry = fc.oneof(
    fc.record({ path, content: fc.nat(9000).map((length) => "x".repeat(length)) }),
    path.map((path) => ({ path: `${path}/`, xattrs: { "user.wide": "w".repeat(300) } })),
    fc.record({ path, symlink: fc.constantFrom("..", "/a", "b/", `${"./".repeat(40)}c`) }),
    fc.record({ path, hardLink: path }),
    fc.tuple(fc.oneof(path, fc.constant(".")), fc.oneof(name, fc.constant(".wh..opq")))
      .map(([parent, name]) => ({ path: `${parent}/.wh.${name}` })),
  );
  const disk = await newDisk();
  let applied = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(entry, { minLength: 1, maxLength: 4 }), async (entries) => {
      // A refused layer is small enough to have written nothing, so the next one goes on top of the one before.
      await applyHere(disk, entries).then(() => applied++, (error) => expect(error).toBeInstanceOf(VmmError));
      expectClean(disk);
    }),
    { seed: 5, numRuns: 150, endOnFailure: true },
  );
  expect(applied).toBeGreaterThan(40);
});

test("no entry leaves the image", async () => {
  const disk = await newDisk();
  writeFileSync(`${dir}/secret`, "of the host");
  await applyHere(disk, [
    { path: `../../../../..${dir}/by-dots`, content: "1" },
    { path: "link", symlink: dir },
    { path: "link/by-link", content: "2" },
    { path: "link/.wh.secret" },
  ]);
  expect([`${dir}/by-dots`, `${dir}/by-link`, `${dir}/secret`].map(existsSync)).toEqual([false, false, true]);
  expect(debugfs(disk, `cat ${dir}/by-dots`) + debugfs(disk, `cat ${dir}/by-link`)).toBe("12");
  await expect(applyHere(disk, [{ path: "stolen", hardLink: `${dir}/secret` }])).rejects.toThrow("the image lacks");
});

test.each<[string, Entry[]]>([
  ["too many symlinks", [{ path: "loop", symlink: "loop" }, { path: "loop/file" }]],
  ["parent is not a directory", [{ path: "file" }, { path: "file/child" }]],
  ["hard link to a directory", [{ path: "dir/" }, { path: "dir/again", hardLink: "dir" }]],
  ["at most 255 bytes", [{ path: "n".repeat(256) }]],
  ["at most 4095 bytes", [{ path: "link", symlink: "t".repeat(4096) }]],
  ["root must be a directory", [{ path: "." }]],
  ["uid of an entry is out of range", [{ path: "file", uid: 2 ** 32 }]],
  ["holds a NUL", [{ path: "a\0b" }]],
  ["over 1 MiB", [{ path: "file", xattrs: { "user.big": "x".repeat(2 ** 20) } }]],
  ["Insufficient space to store extended attribute", [{ path: "file", xattrs: { "user.big": "x".repeat(5000) } }]],
  ["does not fit on its disk", [{ path: "big", content: Buffer.alloc(DISK_BYTES, 1) }]],
])("a layer is refused: %s", async (message, entries) => {
  await expect(applyHere(await newDisk(), entries)).rejects.toThrow(message);
});

const SKIPPABLE_FRAME = Buffer.from("502a4d180100000000", "hex");
const inTwo = (compress: (part: Buffer) => Buffer, between = Buffer.alloc(0)) => (tar: Buffer) =>
  Buffer.concat([compress(tar.subarray(0, 700)), between, compress(tar.subarray(700)), between]);

test.each([
  ["plain", (tar: Buffer) => tar],
  ["gzip in several members", inTwo(gzipSync)],
  ["zstd in several frames", inTwo(zstdCompressSync, SKIPPABLE_FRAME)],
])("a layer may be %s, but not truncated", async (_format, compress) => {
  const disk = await newDisk();
  const layer = layerOf([{ path: "pad", content: "p".repeat(3e6) }, { path: "file", content: "found" }], compress);
  await unpackConfined(disk, layer);
  expect(debugfs(disk, "cat /file")).toBe("found");
  const cut = { ...layer, blob: layer.blob.subarray(0, layer.blob.length / 2) };
  await expect(unpackConfined(disk, cut)).rejects.toThrow(/truncated|unexpected end|corrupt/);
});

test("a layer that is not what its configuration says is refused, so it cannot poison the cache", async () => {
  const layer = { ...layerOf([{ path: "file" }]), diffId: digestOf("another layer") };
  await expect(unpackConfined(await newDisk(), layer)).rejects.toThrow("is corrupt");
});

test("a decompression bomb stops at the limit", async () => {
  const layer = layerOf([{ path: "zeros", content: Buffer.alloc(DISK_BYTES + 1) }]);
  await expect(unpackConfined(await newDisk(), layer)).rejects.toThrow("over the limit");
});

test("the unpacker has no privileges, files, network or secrets, and ends when it is cancelled", async () => {
  const zeros = zstdCompressSync(Buffer.alloc(2 ** 26));
  writeFileSync(`${dir}/endless`, Buffer.concat(Array(2000).fill(zeros)));
  const emptyDir = mkdtempSync(`${dir}/root-`);
  const job = { diskPath: await newDisk(), blobPath: `${dir}/endless`, diffId: "", emptyDir };
  const cancelled = new AbortController();
  vi.stubEnv("SECRET", "of the server");
  const unpacking = unpackLayer({ ...job, maxUncompressedBytes: 2 ** 50 }, cancelled.signal);
  onTestFinished(() => cancelled.abort());

  const confined = () =>
    execFileSync("sh", ["-c", "find /proc/[0-9]*/root -maxdepth 0 -lname \"$0\"; true", emptyDir], {
      stdio: ["ignore", "pipe", "ignore"],
    }).toString().trim().replace("/root", "");
  const status = () => readFileSync(`${confined()}/status`, "utf8");
  await vi.waitFor(() => expect(status()).toMatch(/Uid:(\s65534){4}/), { timeout: 120_000 });
  expect(status()).toMatch(/CapEff:\s0+\n.*NoNewPrivs:\s1/s);
  expect(readlinkSync(`${confined()}/ns/net`)).not.toBe(readlinkSync("/proc/self/ns/net"));
  expect(readFileSync(`${confined()}/environ`, "utf8")).not.toContain("SECRET");

  cancelled.abort(new Error("cancelled"));
  await expect(unpacking).rejects.toThrow("cancelled");
  await vi.waitFor(() => expect(confined()).toBe(""), { timeout: 60_000 });
});

test.each(["gnu", "ustar", "pax"])("the tar reader reads GNU tar's %s format", async (format) => {
  const path = `${"d".repeat(90)}/${"f".repeat(90)}`;
  mkdirSync(`${dir}/${format}/${"d".repeat(90)}`, { recursive: true });
  writeFileSync(`${dir}/${format}/${path}`, "content");
  const uid = format === "ustar" ? 5 : 3_000_000;
  const tar = execFileSync("tar", ["-c", `--format=${format}`, `--owner=x:${uid}`, "-C", `${dir}/${format}`, path]);
  expect(await Array.fromAsync(readTar(ReadableStream.from([tar])))).toMatchObject([{ path, uid, sizeBytes: 7 }]);
});

test("a damaged archive gives entries or a clear error, never a crash", async () => {
  const tar = tarOf([{ path: "a", content: "x", xattrs: { "user.a": "b" } }, { path: "b", symlink: "a" }]);
  const position = fc.nat(tar.length - 1);
  await fc.assert(
    fc.asyncProperty(position, fc.nat(255), position, async (at, byte, cut) => {
      const damaged = Buffer.from(tar).fill(byte, at, at + 1).subarray(0, Math.max(at, cut));
      const outcome = await Array.fromAsync(readTar(ReadableStream.from([damaged]))).catch((error) => error);
      expect(Array.isArray(outcome) || outcome instanceof VmmError).toBe(true);
    }),
    { seed: 5, numRuns: 1000 },
  );
});
