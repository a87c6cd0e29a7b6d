// The worker thread of `PageCache`.
import { parentPort } from "node:worker_threads";
import pLimit from "p-limit";
import type { Extent } from "../../layers/layer-sink.ts";
import { messageOf } from "../../sys/errors.ts";
import { MappedImage } from "./mapped-image.ts";

export type PageCacheRequest =
  | { prefetch: string; sizeBytes: number; extents: Extent[] }
  /** Files that no longer exist. The kernel keeps their pages until a look-up finds them gone. */
  | { drop: string[] };

/** Prefetches wait in the same queues as page faults, so few are asked for at a time. */
const EXTENTS_AT_ONCE = 8;
const inTurn = pLimit(4);

async function prefetch(path: string, sizeBytes: number, extents: Extent[]): Promise<void> {
  await using image = await MappedImage.open(path, sizeBytes);
  const inside = extents.filter(({ offset, length }) => offset + length <= sizeBytes);
  for (let at = 0; at < inside.length; at += EXTENTS_AT_ONCE) {
    if (!await image?.read(inside.slice(at, at + EXTENTS_AT_ONCE))) return;
  }
}

parentPort!.on("message", (request: PageCacheRequest) => {
  if ("drop" in request) return request.drop.forEach((path) => Deno.lstat(path).catch(() => {}));
  inTurn(prefetch, request.prefetch, request.sizeBytes, request.extents)
    .catch((error) => parentPort!.postMessage(messageOf(error)));
});
