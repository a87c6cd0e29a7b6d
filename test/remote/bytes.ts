import { Buffer } from "node:buffer";
import { createCipheriv } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { onTestFinished } from "vitest";
import { compressToZFile, type ZFileOptions } from "../../vmm/remote/zfile/writer.ts";

/** Incompressible, and the same for the same seed. */
export function noise(length: number, seed = 0) {
  const key = Buffer.alloc(16);
  key.writeInt32LE(seed);
  return createCipheriv("aes-128-ctr", key, Buffer.alloc(16)).update(Buffer.alloc(length));
}

/** Noise with runs of zeros and of text, as on a disk. */
export function diskLike(length: number, seed = 0) {
  const bytes = noise(length, seed);
  for (let at = 0; at < length; at += 3000) {
    if (bytes[at] % 3 > 0) bytes.fill(bytes[at] % 3 === 1 ? 0 : `line ${at}\n`, at, Math.min(at + 3000, length));
  }
  return bytes;
}

export function memorySource(bytes: Uint8Array) {
  return {
    sizeBytes: bytes.length,
    read(target: Uint8Array, offset: number) {
      if (offset + target.length > bytes.length) throw new Error("Read past the end");
      target.set(bytes.subarray(offset, offset + target.length));
    },
    close() {},
  };
}

export async function zfileOf(bytes: Uint8Array, options?: ZFileOptions) {
  return Buffer.concat(await Array.fromAsync(compressToZFile(memorySource(bytes), options)));
}

export async function readRange(source, offset = 0, length = source.sizeBytes - offset) {
  const target = Buffer.alloc(length, 0xee);
  await source.read(target, offset);
  return target;
}

/** Deleted when the test ends. */
export function scratchDir() {
  const dir = Deno.makeTempDirSync({ prefix: "brood-remote-" });
  onTestFinished(() => Deno.remove(dir, { recursive: true }));
  return dir;
}

/** What the files whose names contain `part` take on disk. All are listed before any is measured. */
export function directoryBytes(dir: string, part = "") {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const names = files.filter(({ name }) => name.includes(part)).map(({ parentPath, name }) => `${parentPath}/${name}`);
  const sizeOf = (name) => statSync(name, { throwIfNoEntry: false })?.size ?? 0;
  return names.reduce((sum, name) => sum + Math.ceil(sizeOf(name) / 4096) * 4096, 0);
}
