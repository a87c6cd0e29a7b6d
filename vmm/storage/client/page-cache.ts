import { Worker } from "node:worker_threads";
import type { Logger } from "pino";
import { entryPoint } from "../../sys/package-files.ts";
import type { PageCacheRequest } from "./page-cache-worker.ts";

/**
 * Fills and empties the page cache of the daemons' files, from a thread of the server. A daemon must not do that
 * itself: if it were killed while it waited for its own mount, it could never end.
 */
export class PageCache {
  readonly #worker = new Worker(entryPoint("page-cache-worker"));

  constructor(log: Logger) {
    this.#worker.on("message", (failure: string) => log.warn({ failure }, "Cannot prefetch"));
    this.#worker.on("error", (err) => log.error({ err }, "The thread that prefetches has ended"));
  }

  /** Nobody waits for it. */
  request(request: PageCacheRequest): void {
    this.#worker.postMessage(request);
  }

  close(): void {
    void this.#worker.terminate();
  }
}
