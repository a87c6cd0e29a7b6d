/** A file's metadata: set by `X-Metadata-*` headers, kept in extended attributes. */
import { Refusal } from "../errors.ts";
import { cString, decode, encode } from "../sys/bytes.ts";
import { offload } from "../sys/event-loop.ts";
import { libc } from "../sys/libc.ts";
import { cPath } from "./names.ts";

const HEADER_PREFIX = "x-metadata-";
const ATTRIBUTE_PREFIX = "user.e2b.";
const MAX_TOTAL_BYTES = 4096;
const MAX_KEY_BYTES = 255 - ATTRIBUTE_PREFIX.length;
const PRINTABLE_ASCII = /^[ -~]*$/;

export type Metadata = Record<string, string>;

/** The kernel's limit on a list of names, and on a value. */
const scratch = new Uint8Array(64 * 1024);

function orNone(entries: string[][]): Metadata | undefined {
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function metadataFromHeaders(headers: Map<string, string>): Metadata | undefined {
  const entries = [...headers].filter(([name]) => name.startsWith(HEADER_PREFIX))
    .map(([name, value]) => [name.slice(HEADER_PREFIX.length), value]);
  for (const [key, value] of entries) {
    if (key === "" || key.length > MAX_KEY_BYTES || !PRINTABLE_ASCII.test(key + value)) {
      throw new Refusal(
        "invalid_argument",
        `metadata '${key}' needs printable ASCII, and a key of 1 to ${MAX_KEY_BYTES} bytes`,
      );
    }
  }
  if (entries.flat().join("").length > MAX_TOTAL_BYTES) {
    throw new Refusal("invalid_argument", `metadata exceeds ${MAX_TOTAL_BYTES} bytes`);
  }
  return orNone(entries);
}

/** Empty too where the filesystem has no extended attributes. */
function attributeNames(path: Uint8Array): string[] {
  const length = libc().listxattr(path, scratch, BigInt(scratch.length));
  if (length <= 0) return [];
  return decode(scratch.subarray(0, length)).split("\0").filter((name) => name.startsWith(ATTRIBUTE_PREFIX));
}

export function readMetadata(path: string): Metadata | undefined {
  const file = cPath(path);
  return orNone(
    attributeNames(file).flatMap((name) => {
      const length = libc().getxattr(file, cString(name), scratch, BigInt(scratch.length));
      return length < 0 ? [] : [[name.slice(ATTRIBUTE_PREFIX.length), decode(scratch.subarray(0, length))]];
    }),
  );
}

export async function replaceMetadata(path: string, metadata: Metadata = {}): Promise<void> {
  const file = cPath(path);
  for (const name of attributeNames(file)) await offload(() => libc().removexattrAsync(file, cString(name)));
  for (const [key, text] of Object.entries(metadata)) {
    const [name, value] = [cString(ATTRIBUTE_PREFIX + key), encode(text)];
    if (await offload(() => libc().setxattrAsync(file, name, value, BigInt(value.length), 0)) !== 0) {
      throw new Refusal("invalid_argument", `the filesystem of '${path}' has no room for metadata '${key}'`);
    }
  }
}
