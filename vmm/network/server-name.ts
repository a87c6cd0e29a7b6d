/** Finds the name of the server that a client wants, in the first bytes that it sends. */
import { once } from "node:events";
import type { Socket } from "node:net";
import { isDomainName, normalizeName } from "./egress-policy.ts";

const OPENING_TIMEOUT_MS = 10_000;
/** The largest TLS record, with its header. */
export const MAX_OPENING_BYTES = 5 + 16_384;

const TLS_HANDSHAKE = 22;
const CLIENT_HELLO = 1;
const SERVER_NAME_EXTENSION = 0;

export type Opening = { name: string } | "incomplete" | "nameless";

/** Leaves the bytes that it reads in the stream. Undefined if they name no server, or do not come in time. */
export async function peekServerName(socket: Socket): Promise<{ name: string; isTls: boolean } | undefined> {
  const signal = AbortSignal.timeout(OPENING_TIMEOUT_MS);
  let [bytes, opening] = [Buffer.alloc(0), "incomplete" as Opening];
  while (opening === "incomplete") {
    const chunk = await once(socket, "readable", { signal }).then(() => socket.read(), () => null);
    if (!chunk) break;
    bytes = Buffer.concat([bytes, chunk]);
    opening = serverNameIn(bytes);
  }
  if (bytes.length > 0) socket.unshift(bytes);
  if (typeof opening === "string" || !isDomainName(opening.name)) return undefined;
  return { name: normalizeName(opening.name), isTls: bytes[0] === TLS_HANDSHAKE };
}

/** Reads a TLS ClientHello or an HTTP/1 request. One that a server could take for two names counts as nameless. */
export function serverNameIn(bytes: Buffer): Opening {
  const opening = bytes[0] === TLS_HANDSHAKE ? fromClientHello(bytes) : fromHttpRequest(bytes);
  return opening === "incomplete" && bytes.length >= MAX_OPENING_BYTES ? "nameless" : opening;
}

function fromHttpRequest(bytes: Buffer): Opening {
  const text = bytes.toString("latin1");
  // The target must be a path: a whole URL there would overrule `Host`.
  if (!/^[A-Z]*( ?$| \/)/.test(text)) return "nameless";
  const headEnd = text.indexOf("\r\n\r\n");
  if (headEnd < 0) return "incomplete";
  const hosts = text.slice(0, headEnd).split(/\r\n?|\n/).filter((line) => /^\s*host\s*:/i.test(line));
  const name = hosts.length === 1 && /^host:[ \t]*([\w.-]+)(:\d+)?[ \t]*$/i.exec(hosts[0])?.[1];
  return name ? { name } : "nameless";
}

function fromClientHello(bytes: Buffer): Opening {
  if (bytes.length < 5 || bytes.length < 5 + bytes.readUInt16BE(3)) return "incomplete";
  try {
    const record = new Fields(bytes).skip(3).sized(2);
    if (record.number(1) !== CLIENT_HELLO) return "nameless";
    const hello = record.sized(3).skip(2 + 32); // Version and random.
    for (const lengthBytes of [1, 2, 1]) hello.sized(lengthBytes); // Session, ciphers and compression.
    const names: string[] = [];
    for (const extensions = hello.sized(2); extensions.rest.length > 0;) {
      const [type, body] = [extensions.number(2), extensions.sized(2)];
      if (type !== SERVER_NAME_EXTENSION) continue;
      for (const list = body.sized(2); list.rest.length > 0;) names.push(list.skip(1).sized(2).rest.toString("latin1"));
    }
    return names.length === 1 ? { name: names[0] } : "nameless";
  } catch (error) {
    if (error instanceof RangeError) return "nameless";
    throw error;
  }
}

/** Reads TLS's big-endian, length-prefixed fields. Throws a `RangeError` past the end. */
class Fields {
  constructor(public rest: Buffer) {}

  number(byteCount: number): number {
    return this.#take(byteCount).readUIntBE(0, byteCount);
  }

  sized(lengthBytes: number): Fields {
    return new Fields(this.#take(this.number(lengthBytes)));
  }

  skip(byteCount: number): this {
    this.#take(byteCount);
    return this;
  }

  #take(byteCount: number): Buffer {
    if (byteCount > this.rest.length) throw new RangeError("Truncated field");
    const taken = this.rest.subarray(0, byteCount);
    this.rest = this.rest.subarray(byteCount);
    return taken;
  }
}
