/** Carries the API's bodies between threads: a small one with its head, any other at its reader's pace. */

/** How much goes with the head, and how long the head waits for it. Each further message wakes the other thread. */
const EAGER_BYTES = 64 * 1024;
const EAGER_MS = 5;

export interface SentBody {
  start: Uint8Array<ArrayBuffer>[];
  isWhole: boolean;
}

export interface BodyCalls {
  /** Undefined at the end. */
  readBody(id: number): Promise<Uint8Array<ArrayBuffer> | undefined>;
  cancelBody(id: number): void;
}

interface Unsent {
  reader: ReadableStreamDefaultReader<Uint8Array>;
  next?: Promise<ReadableStreamReadResult<Uint8Array>>;
}

/** The sending side. */
export class Bodies {
  readonly #unsent = new Map<number, Unsent>();

  readonly calls: BodyCalls = {
    readBody: async (id) => {
      const unsent = this.#unsent.get(id);
      if (!unsent) throw new Error("The exchange is over");
      const next = unsent.next ?? unsent.reader.read();
      unsent.next = undefined;
      const { value } = await next;
      // A cancelled body must not pass for a whole one.
      if (!this.#unsent.has(id)) throw new Error("The exchange is over");
      // A view would be sent with all of its buffer.
      return value && new Uint8Array(value);
    },
    cancelBody: (id) => {
      this.#unsent.get(id)?.reader.cancel().catch(() => {});
      this.#unsent.delete(id);
    },
  };

  /** Takes what comes at once. Unless that is all, `cancelBody` must follow. */
  async send(id: number, body: ReadableStream<Uint8Array> | null): Promise<SentBody | undefined> {
    if (!body) return undefined;
    const unsent: Unsent = { reader: body.getReader() };
    using cleanUp = new DisposableStack();
    const late = new Promise<void>((resolve) => cleanUp.adopt(setTimeout(resolve, EAGER_MS), clearTimeout));
    const start = [];
    for (let bytes = 0; bytes < EAGER_BYTES;) {
      const read = await Promise.race([unsent.next = unsent.reader.read(), late]).catch(() => undefined);
      if (!read) break;
      if (read.done) return { start, isWhole: true };
      unsent.next = undefined;
      start.push(new Uint8Array(read.value));
      bytes += read.value.length;
    }
    this.#unsent.set(id, unsent);
    return { start, isWhole: false };
  }
}

export function receiveBody(
  id: number,
  body: SentBody | undefined,
  sender: Pick<BodyCalls, "readBody">,
): BodyInit | null {
  if (!body) return null;
  if (body.isWhole && body.start.length === 1) return body.start[0];
  return new ReadableStream({
    async pull(controller) {
      const chunk = body.start.shift() ?? (body.isWhole ? undefined : await sender.readBody(id));
      if (chunk) controller.enqueue(chunk);
      else controller.close();
    },
  });
}
