import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { VmmError } from "./errors.ts";

export type Chunks = AsyncIterable<Uint8Array>;

export function sha256(data: Uint8Array | string): string {
  return createHash("sha256").update(data).digest("hex");
}

/** As OCI writes it. */
export function digestOf(data: Uint8Array | string): string {
  return `sha256:${sha256(data)}`;
}

/** Passes chunks on, and fails as soon as they exceed the limit. `what` starts the error's sentence. */
export async function* limited(chunks: Chunks, maxBytes: number, what: string): AsyncGenerator<Uint8Array> {
  let sizeBytes = 0;
  for await (const chunk of chunks) {
    sizeBytes += chunk.length;
    if (sizeBytes > maxBytes) throw new VmmError("invalid", `${what} is over the limit of ${maxBytes} bytes`);
    yield chunk;
  }
}

/** Passes chunks on, and fails at their end unless they have that digest. Keep nothing made of them until then. */
export async function* verified(chunks: Chunks, digest: string, what: string): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha256");
  for await (const chunk of chunks) {
    hash.update(chunk);
    yield chunk;
  }
  const actual = `sha256:${hash.digest("hex")}`;
  if (actual !== digest) throw new VmmError("invalid", `${what} is corrupt: its digest is ${actual}, not ${digest}`);
}

export async function readAll(chunks: Chunks, maxBytes: number, what: string): Promise<Buffer> {
  return Buffer.concat(await Array.fromAsync(limited(chunks, maxBytes, what)));
}

/** Frees bytes that nothing will read again. Left to V8, every 64 MiB of them cost a collection of the whole heap. */
export function free(bytes: Uint8Array): void {
  const ownsBuffer = bytes.length > 0 && bytes.length === bytes.buffer.byteLength;
  if (ownsBuffer) (bytes.buffer as ArrayBuffer).transfer(0);
}
