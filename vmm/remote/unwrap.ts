import type { StoredBytes } from "./stored-bytes.ts";
import { isTar, openTarMember } from "./tar-member.ts";
import { isZFile } from "./zfile/format.ts";
import { openZFile } from "./zfile/reader.ts";

/** Enough to tell one kind of file from another. */
export async function headOf(source: StoredBytes): Promise<Uint8Array> {
  const head = new Uint8Array(Math.min(512, source.sizeBytes));
  await source.read(head, 0);
  return head;
}

/**
 * The plain bytes of an overlaybd blob, which may be compressed, in a tar archive, or both. The result owns `blob`,
 * and is `blob` itself if that is plain. On failure `blob` is still the caller's to close.
 */
export async function unwrapBlob(blob: StoredBytes, name: string): Promise<StoredBytes> {
  const head = await headOf(blob);
  if (isZFile(head)) return await openZFile(blob, name);
  if (!isTar(head)) return blob;
  const member = await openTarMember(blob, name);
  return isZFile(await headOf(member)) ? await openZFile(member, name) : member;
}
