// A stub is a small file in the layers directory that stands for an overlaybd blob in a registry.
import type { ByteSource } from "../layers/byte-source.ts";
import { VmmError } from "../sys/errors.ts";
import { writeDurably } from "../sys/files.ts";
import { CorruptLayerError } from "./corrupt-layer.ts";
import type { BlobLocator } from "./registry/blob-locator.ts";

const MAGIC = "brood-stub\n";
const VERSION = 1;
const MAX_STUB_BYTES = 1024 * 1024;

export function isStub(head: Uint8Array): boolean {
  return String.fromCharCode(...head.subarray(0, MAGIC.length)) === MAGIC;
}

/** Writes and syncs a stub, which appears whole or not at all. */
export async function writeStub(path: string, blob: BlobLocator): Promise<void> {
  await writeDurably(path, MAGIC + JSON.stringify({ version: VERSION, blob }));
}

export async function readStub(file: ByteSource, name: string): Promise<BlobLocator> {
  if (file.sizeBytes > MAX_STUB_BYTES) throw new CorruptLayerError(name, "it is too long for a stub");
  const json = new Uint8Array(file.sizeBytes - MAGIC.length);
  await file.read(json, MAGIC.length);
  let stub: { version: number; blob: BlobLocator };
  try {
    stub = JSON.parse(new TextDecoder().decode(json));
  } catch {
    // The parser's message would quote the text, password and all.
    throw new CorruptLayerError(name, "its stub is not JSON");
  }
  if (stub.version !== VERSION) {
    throw new VmmError("incompatible", `${name} is a stub of version ${stub.version}, which needs a newer Brood`);
  }
  return stub.blob;
}
