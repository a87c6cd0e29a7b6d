// A worker thread that writes one captured memory layer at a time.
import { parentPort } from "node:worker_threads";
import { copyDiff } from "../hypervisor/firecracker/diff.ts";
import type { DirtyPages } from "../hypervisor/hypervisor.ts";
import { copyWrittenPages } from "../hypervisor/written-pages.ts";
import { LayerWriter, type LayerWriterOptions } from "../layers/layer-writer.ts";
import { type Failure, failureOf } from "../sys/errors.ts";

export interface MemoryJob extends LayerWriterOptions {
  pages: DirtyPages;
  /** Of the layer, which is not synced. A failure leaves no file. */
  path: string;
  sizeBytes: number;
}

/** The first says that the thread is ready, and each later one answers a job. */
export interface WriterMessage {
  failure?: Failure;
}

async function writeLayer({ pages, path, sizeBytes, ...options }: MemoryJob): Promise<void> {
  await using writer = await LayerWriter.create(path, sizeBytes, options);
  await ("diffPath" in pages ? copyDiff(pages, writer) : copyWrittenPages(pages, writer));
  await writer.finish();
}

const answer = (message: WriterMessage): void => parentPort!.postMessage(message);
parentPort!.on("message", (job: MemoryJob) => {
  writeLayer(job).then(() => answer({}), (error) => answer({ failure: failureOf(error) }));
});
answer({});
