import type { Readable, Writable } from "node:stream";
import { free } from "../sys/bytes.ts";

const MAX_BATCH_BYTES = 512 * 1024;

/**
 * Like `pipe`, but all that arrives in one turn of the event loop leaves in one write, which spares system calls. It
 * frees the chunks, so it must be their only reader.
 */
export function pipeInBatches(from: Readable, to: Writable): void {
  let batch: Buffer[] = [];
  let batchBytes = 0;
  function flush(): void {
    if (batch.length === 0) return;
    const bytes = Buffer.concat(batch);
    batch.forEach(free);
    [batch, batchBytes] = [[], 0];
    if (!to.write(bytes, () => free(bytes)) && to.writableLength > MAX_BATCH_BYTES) from.pause();
  }
  to.on("drain", () => from.resume());
  from.on("data", (chunk: Buffer) => {
    if (batch.push(chunk) === 1) setImmediate(flush);
    batchBytes += chunk.length;
    if (batchBytes >= MAX_BATCH_BYTES) flush();
  });
  from.on("end", () => {
    flush();
    to.end();
  });
}
