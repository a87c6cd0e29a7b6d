import { type Emit, failure, toJson } from "./protocol.ts";

const KEEPALIVE_MS = 5000;

/** A kernel cannot be slowed down, so this much output may wait for a slow client. More interrupts the code. */
const MAX_UNREAD_BYTES = 64 * 2 ** 20;

/** Streams what `produce` emits as lines of JSON. Its signal aborts when the client leaves or falls too far behind. */
export function outputStream(produce: (emit: Emit, signal: AbortSignal) => Promise<void>): ReadableStream<Uint8Array> {
  const abort = new AbortController();
  const encoder = new TextEncoder();
  let isCancelled = false;
  return new ReadableStream<Uint8Array>(
    {
      start(controller) {
        const send: Emit = (output) => {
          if (!isCancelled) controller.enqueue(encoder.encode(`${toJson(output)}\n`));
        };
        const emit: Emit = (output) => {
          if (abort.signal.aborted) return;
          if (controller.desiredSize! > 0) return send(output);
          send(failure("OutputLimit", `Interrupted, as more than ${MAX_UNREAD_BYTES} bytes of output were unread`));
          abort.abort();
        };
        const keepalive = setInterval(() => send({ type: "keepalive" }), KEEPALIVE_MS);
        produce(emit, abort.signal).finally(() => {
          clearInterval(keepalive);
          send({ type: "end_of_execution" });
          if (!isCancelled) controller.close();
        });
      },
      cancel() {
        isCancelled = true;
        abort.abort();
      },
    },
    { highWaterMark: MAX_UNREAD_BYTES, size: (line) => line.length },
  );
}
