import type { Refusal } from "../errors.ts";
import { concat, encode, NO_BYTES } from "../sys/bytes.ts";
import type { Socket } from "../sys/socket.ts";
import { LINE_END } from "./request.ts";

/** Values must not hold line breaks: encode whatever comes from a user. */
export type HeaderFields = Record<string, string | number>;

const LAST_CHUNK = encode("0\r\n\r\n");

/** Writes one HTTP/1.1 response. The head goes out in the same packet as the start of the body. */
export class HttpResponse {
  /** Sent with whatever the answer turns out to be. */
  readonly headers: HeaderFields = {};
  isStarted = false;
  #unsentHead = NO_BYTES;

  constructor(readonly socket: Socket, private readonly omitsBody: boolean = false) {}

  #start(status: number, headers: HeaderFields): void {
    // The reason phrase is optional; the space before it is not.
    let head = `HTTP/1.1 ${status} \r\n`;
    for (const fields of [this.headers, headers]) for (const name in fields) head += `${name}: ${fields[name]}\r\n`;
    this.#unsentHead = encode(`${head}\r\n`);
    this.isStarted = true;
  }

  #write(...body: Uint8Array[]): Promise<void> {
    const head = this.#unsentHead;
    this.#unsentHead = NO_BYTES;
    return this.socket.write(this.omitsBody ? head : concat([head, ...body]));
  }

  /** Sends the head alone. The caller writes any body to `socket`. */
  sendHead(status: number, headers: HeaderFields = {}): Promise<void> {
    this.#start(status, headers);
    return this.#write();
  }

  send(status: number, contentType: string, body: Uint8Array): Promise<void> {
    this.#start(status, { "Content-Type": contentType, "Content-Length": body.length });
    return this.#write(body);
  }

  sendJson(status: number, value: unknown): Promise<void> {
    return this.send(status, "application/json", encode(JSON.stringify(value)));
  }

  sendError({ status, message }: Refusal): Promise<void> {
    return this.sendJson(status, { code: status, message });
  }

  /** Begins a body of unknown length. */
  startChunks(status: number, headers: HeaderFields): void {
    this.#start(status, { ...headers, "Transfer-Encoding": "chunked" });
  }

  /** The parts make one chunk, which must not be empty. */
  sendChunk(...parts: Uint8Array[]): Promise<void> {
    return this.#write(...chunk(parts));
  }

  endChunks(...parts: Uint8Array[]): Promise<void> {
    return this.#write(...(parts.length > 0 ? chunk(parts) : []), LAST_CHUNK);
  }
}

function chunk(parts: Uint8Array[]): Uint8Array[] {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  return [encode(`${length.toString(16)}\r\n`), ...parts, LINE_END];
}
