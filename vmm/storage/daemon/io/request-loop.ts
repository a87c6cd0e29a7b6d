import { libcFunctions } from "../../../sys/libc.ts";

const libc = libcFunctions({
  ppoll: { parameters: ["buffer", "u32", "buffer", "pointer"], result: "i32" },
  pollInPool: { name: "poll", parameters: ["buffer", "u32", "i32"], result: "i32", nonblocking: true },
});

const POLLIN = 1;
/** How long control calls and finished fetches may have to wait for a busy loop. */
const SLICE_MS = 2;
const LINGER_NS = 300_000n;

/** A descriptor on which the kernel sends requests. */
export interface RequestSource {
  readonly fd: number;
  /** Requests that are waiting for the event loop. */
  readonly waitingCount: number;
  /** Takes what has come, without blocking. False if nothing had. */
  serve(): boolean;
}

/**
 * Serves requests on this thread, for ever. Waiting in the thread pool leaves the event loop free but doubles the
 * wake-ups per request, so during a burst this thread does the waiting itself, in short slices.
 */
export async function serveRequests(sources: readonly RequestSource[]): Promise<never> {
  const pollFds = new Int32Array(new ArrayBuffer(8 * sources.length));
  sources.forEach(({ fd }, at) => pollFds.set([fd, POLLIN], 2 * at));
  const linger = new BigInt64Array(new ArrayBuffer(16));
  linger[1] = LINGER_NS;

  const serveSlice = (): void => {
    for (const end = performance.now() + SLICE_MS; performance.now() < end;) {
      let hasServed = false;
      for (const source of sources) hasServed = source.serve() || hasServed;
      if (hasServed) continue;
      if (sources.some(({ waitingCount }) => waitingCount > 0)) return;
      if (libc().ppoll(pollFds, sources.length, linger, null) === 0) return;
    }
  };

  while (true) {
    serveSlice();
    // In mid-burst too: during a chain of `setImmediate`, Deno looks at its sockets only every few dozen turns.
    await libc().pollInPool(pollFds, sources.length, -1);
  }
}
