import { VmmError } from "../sys/errors.ts";
import { withRetries } from "../sys/retry.ts";
import { settleAll } from "../sys/settle.ts";
import type { ChunkCache } from "./chunk-cache.ts";
import { checkRange, type StoredBytes } from "./stored-bytes.ts";

/** Immutable bytes behind a network. */
export interface RemoteObject {
  /** For messages, such as "layer 3f… from the object store". */
  readonly name: string;
  readonly sizeBytes: number;
  /** One attempt. A `VmmError` other than `unavailable` says that another would not help. */
  fetchRange(offset: number, length: number, signal: AbortSignal): Promise<Uint8Array>;
  close?(): void;
}

/** The unit of fetching and of eviction. Cached chunks are named by their offset and length, so it may change. */
export const CHUNK_BYTES = 128 * 1024;
const MAX_CHUNKS_PER_REQUEST = 32;
/** Fetches in a row, each starting where the last ended, before a reader counts as sequential. */
const SEQUENTIAL_AFTER = 3;
const ATTEMPT_MS = 20_000;

/** Reads a remote object through the cache, fetching each missing chunk once however many readers wait for it. */
export class CachedSource implements StoredBytes {
  readonly sizeBytes: number;
  /** Set once guests depend on it. Access that is lost then, say while keys are changed, is an outage like any other. */
  retriesRefusals = false;
  /** By chunk number. */
  readonly #fetches = new Map<number, Promise<Uint8Array>>();
  readonly #closed = new AbortController();
  #sequentialRun = { nextChunk: -1, fetches: 0 };

  constructor(
    private readonly remote: RemoteObject,
    private readonly cache: ChunkCache,
    private readonly cacheKey: string,
    /** How long a read goes on trying before it fails. */
    public retryMs: number,
  ) {
    this.sizeBytes = remote.sizeBytes;
  }

  read(target: Uint8Array, offset: number): void | Promise<void> {
    checkRange(this, offset, target.length);
    const endChunk = Math.ceil((offset + target.length) / CHUNK_BYTES);
    let waits: Promise<void>[] | undefined;
    for (let done = 0; done < target.length;) {
      const chunk = Math.floor((offset + done) / CHUNK_BYTES);
      const start = (offset + done) % CHUNK_BYTES;
      const part = target.subarray(done, done + CHUNK_BYTES - start);
      done += part.length;
      const hit = this.cache.read(this.#key(chunk), part, start);
      if (hit === true) continue;
      const fetch = async () => {
        if (!this.#fetches.has(chunk)) this.#startFetch(chunk, endChunk - chunk);
        part.set((await this.#fetches.get(chunk)!).subarray(start, start + part.length));
      };
      (waits ??= []).push(hit ? hit.then((found) => found ? undefined : fetch()) : fetch());
    }
    // Fails only once all have ended, since the caller may reuse its buffer from then on.
    return waits && settleAll(waits).then(() => {});
  }

  forget(offset: number, length: number): void {
    for (let chunk = Math.floor(offset / CHUNK_BYTES); chunk * CHUNK_BYTES < offset + length; chunk++) {
      this.cache.delete(this.#key(chunk));
    }
  }

  close(): void {
    this.#closed.abort(new Error(`Stopped reading ${this.remote.name}`));
    this.remote.close?.();
  }

  /** One request for the missing chunks from `first` on: those wanted, and more the longer reading stays sequential. */
  #startFetch(first: number, wanted: number): void {
    const fetches = first === this.#sequentialRun.nextChunk ? this.#sequentialRun.fetches + 1 : 1;
    const count = Math.min(Math.max(wanted, 2 ** (fetches - SEQUENTIAL_AFTER)), MAX_CHUNKS_PER_REQUEST);
    let end = first + 1;
    while (end < first + count && this.#isMissing(end)) end++;
    this.#sequentialRun = { nextChunk: end, fetches };

    const request = this.#fetch(first * CHUNK_BYTES, Math.min(end * CHUNK_BYTES, this.sizeBytes));
    for (let chunk = first; chunk < end; chunk++) {
      const start = (chunk - first) * CHUNK_BYTES;
      const fetch = request.then((bytes) => bytes.subarray(start, start + CHUNK_BYTES));
      this.#fetches.set(chunk, fetch);
      // The readers that wait for it hear of a failure.
      fetch.then((bytes) => {
        this.#fetches.delete(chunk);
        return this.cache.write(this.#key(chunk), bytes);
      }, () => this.#fetches.delete(chunk));
    }
  }

  #fetch(start: number, end: number): Promise<Uint8Array> {
    const limits = { totalMs: this.retryMs, attemptMs: ATTEMPT_MS, signal: this.#closed.signal };
    return withRetries(`read ${this.remote.name}`, limits, async (signal) => {
      const bytes = await this.remote.fetchRange(start, end - start, signal).catch((error) => {
        const mayPass = this.retriesRefusals && error instanceof VmmError && error.code === "forbidden";
        throw mayPass ? new VmmError("unavailable", error.message) : error;
      });
      if (bytes.length !== end - start) throw new Error(`asked for ${end - start} bytes and got ${bytes.length}`);
      return bytes;
    });
  }

  #isMissing(chunk: number): boolean {
    return chunk * CHUNK_BYTES < this.sizeBytes && !this.#fetches.has(chunk) && !this.cache.has(this.#key(chunk));
  }

  /** With the object's size, since a layer that is collected and uploaded again may be compressed differently. */
  #key(chunk: number): string {
    return `${this.cacheKey}.${this.sizeBytes}.${chunk * CHUNK_BYTES}-${CHUNK_BYTES}`;
  }
}
