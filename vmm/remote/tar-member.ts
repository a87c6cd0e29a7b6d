// overlaybd's tools may put a layer in a tar archive, so that registries take it for an ordinary one. tar-stream would
// have to read all of it: here only the headers are read, and the member is then addressed in place.
import { Buffer } from "node:buffer";
import { CorruptLayerError } from "./corrupt-layer.ts";
import { checkRange, type StoredBytes } from "./stored-bytes.ts";

const HEADER_BYTES = 512;
const MAX_PAX_BYTES = 64 * 1024;

export function isTar(head: Uint8Array): boolean {
  return String.fromCharCode(...head.subarray(257, 262)) === "ustar";
}

/** The first file of an archive, which then owns `archive`. */
export async function openTarMember(archive: StoredBytes, name: string): Promise<StoredBytes> {
  const corrupt = (fault: string) => new CorruptLayerError(name, fault);
  let start = 0;
  const next = async (length: number) => {
    if (start + length > archive.sizeBytes) throw corrupt("its tar archive is truncated");
    const bytes = Buffer.alloc(length);
    await archive.read(bytes, start);
    start += Math.ceil(length / HEADER_BYTES) * HEADER_BYTES;
    return bytes;
  };
  const nextHeader = async () => parseHeader(await next(HEADER_BYTES)) ?? Promise.reject(corrupt("bad tar header"));

  let header = await nextHeader();
  if (header.type === "x") {
    if (header.sizeBytes > MAX_PAX_BYTES) throw corrupt(`its PAX header is over the limit of ${MAX_PAX_BYTES} bytes`);
    const paxSize = /^\d+ size=(\d+)$/m.exec((await next(header.sizeBytes)).toString("latin1"));
    header = await nextHeader();
    if (paxSize) header.sizeBytes = Number(paxSize[1]);
  }
  if (header.type !== "0" && header.type !== "\0") throw corrupt("its tar archive does not begin with a file");
  if (start + header.sizeBytes > archive.sizeBytes) throw corrupt("its tar archive is truncated");

  const member: StoredBytes = {
    sizeBytes: header.sizeBytes,
    read(target, offset) {
      checkRange(member, offset, target.length);
      return archive.read(target, start + offset);
    },
    forget: archive.forget && ((offset, length) => archive.forget?.(start + offset, length)),
    close: () => archive.close(),
  };
  return member;
}

function parseHeader(header: Buffer): { type: string; sizeBytes: number } | undefined {
  const octal = (start: number, end: number) => parseInt(header.toString("latin1", start, end), 8);
  const checksum = Buffer.from(header).fill(" ", 148, 156).reduce((sum, byte) => sum + byte);
  // From 8 GiB on, GNU tar writes the size in binary.
  const sizeBytes = header[124] === 0x80 ? Number(header.readBigUInt64BE(128)) : octal(124, 136);
  if (checksum === octal(148, 156) && sizeBytes >= 0) return { type: String.fromCharCode(header[156]), sizeBytes };
}
