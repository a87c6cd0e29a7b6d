import { Refusal } from "../errors.ts";
import { concat, NO_BYTES, search } from "../sys/bytes.ts";

/** Gives the next bytes, or `undefined` at the end. They may be overwritten by the next call. */
export type ByteSource = () => Promise<Uint8Array | undefined>;

function truncated(): Refusal {
  return new Refusal("invalid_argument", "the request ends too early");
}

export async function readAll(source: ByteSource, limitBytes: number): Promise<Uint8Array> {
  const parts = [];
  let length = 0;
  for (let part; (part = await source());) {
    length += part.length;
    if (length > limitBytes) {
      throw new Refusal("invalid_argument", `the request has more than ${limitBytes} bytes in one piece`);
    }
    parts.push(part.slice());
  }
  return concat(parts);
}

export async function discard(source: ByteSource): Promise<void> {
  while (await source());
}

/** Where the end of `bytes` is the start of `delimiter`, or else their length. */
function partialMatchAt(bytes: Uint8Array, delimiter: Uint8Array): number {
  for (let at = Math.max(0, bytes.length - delimiter.length + 1); (at = bytes.indexOf(delimiter[0], at)) >= 0; at++) {
    if (bytes.subarray(at).every((byte, i) => byte === delimiter[i])) return at;
  }
  return bytes.length;
}

/** Cuts a source into pieces by length or by delimiter, however its bytes happen to arrive. */
export class ByteReader {
  #buffered = NO_BYTES;

  constructor(private readonly source: ByteSource) {}

  async #fill(): Promise<boolean> {
    if (this.#buffered.length > 0) this.#buffered = this.#buffered.slice();
    const bytes = await this.source();
    if (bytes) this.#buffered = this.#buffered.length > 0 ? concat([this.#buffered, bytes]) : bytes;
    return bytes !== undefined;
  }

  #take(length: number): Uint8Array {
    const taken = this.#buffered.subarray(0, length);
    this.#buffered = taken.length === this.#buffered.length ? NO_BYTES : this.#buffered.subarray(length);
    return taken;
  }

  async isAtEnd(): Promise<boolean> {
    while (this.#buffered.length === 0) if (!await this.#fill()) return true;
    return false;
  }

  /** All that is left. */
  rest(): ByteSource {
    return async () => await this.isAtEnd() ? undefined : this.#take(Infinity);
  }

  /** The next `length` bytes. */
  next(length: number): ByteSource {
    return async () => {
      if (length === 0) return undefined;
      if (await this.isAtEnd()) throw truncated();
      const bytes = this.#take(length);
      length -= bytes.length;
      return bytes;
    };
  }

  /** The bytes before the next `delimiter`, which is skipped. */
  until(delimiter: Uint8Array): ByteSource {
    let isDone = false;
    return async () => {
      while (!isDone) {
        const index = search(this.#buffered, delimiter);
        if (index >= 0) {
          isDone = true;
          return this.#take(index + delimiter.length).subarray(0, index);
        }
        // Hold back only what could begin a delimiter: usually nothing, which spares a copy.
        const safeLength = partialMatchAt(this.#buffered, delimiter);
        if (safeLength > 0) return this.#take(safeLength);
        if (!await this.#fill()) throw truncated();
      }
    };
  }

  async peek(length: number): Promise<Uint8Array> {
    while (this.#buffered.length < length) if (!await this.#fill()) throw truncated();
    return this.#buffered.subarray(0, length);
  }

  read(length: number): Promise<Uint8Array> {
    return readAll(this.next(length), length);
  }
}
