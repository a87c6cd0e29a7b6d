import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { errorOf } from "../sys/errors.ts";
import { entryPoint } from "../sys/package-files.ts";
import type { MemoryJob, WriterMessage } from "./memory-writer.ts";

/** A thread that is one capture's until it is disposed. */
export interface MemoryWriter extends Disposable {
  write(job: MemoryJob): Promise<void>;
}

/** The threads that copy guests' memory into layers. There are as many as have ever been needed at once. */
export class MemoryWriters {
  /** One is started ahead of need, since that takes longer than most captures. */
  readonly #idle: Promise<Worker>[] = [startWorker()];

  async take(): Promise<MemoryWriter> {
    const worker = await (this.#idle.pop() ?? startWorker());
    let hasCrashed = false;
    return {
      async write(job: MemoryJob): Promise<void> {
        worker.postMessage(job);
        const { failure } = await nextMessage(worker).catch((error) => (hasCrashed = true, Promise.reject(error)));
        if (failure) throw errorOf(failure);
      },
      [Symbol.dispose]: (): void => void (hasCrashed || this.#idle.push(Promise.resolve(worker))),
    };
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#idle.splice(0).map(async (worker) => (await worker).terminate()));
  }
}

function startWorker(): Promise<Worker> {
  const worker = new Worker(entryPoint("memory-writer"));
  const ready = nextMessage(worker).then(() => worker);
  ready.catch(() => {}); // Whoever takes it is told.
  return ready;
}

async function nextMessage(worker: Worker): Promise<WriterMessage> {
  const [message] = await once(worker, "message");
  return message;
}
