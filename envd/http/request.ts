/** Reads HTTP/1.1 requests. */
import { Refusal } from "../errors.ts";
import { decode, encode } from "../sys/bytes.ts";
import { type ByteReader, type ByteSource, readAll } from "./byte-reader.ts";

export const LINE_END = encode("\r\n");
const HEAD_END = encode("\r\n\r\n");
const MAX_HEAD_BYTES = 64 * 1024;
const MAX_JSON_BYTES = 16 * 1024 * 1024;

export interface HttpRequest {
  method: string;
  path: string;
  /** Without the question mark. */
  query: string;
  /** By lower-case name. */
  headers: Map<string, string>;
  body: ByteSource;
  keepsAlive: boolean;
}

function malformed(what: string): Refusal {
  return new Refusal("invalid_argument", `malformed ${what}`);
}

/** Reads up to an empty line: a first line, then headers. */
export async function readHead(reader: ByteReader): Promise<{ firstLine: string; headers: Map<string, string> }> {
  const lines = decode(await readAll(reader.until(HEAD_END), MAX_HEAD_BYTES)).split("\r\n");
  const headers = new Map<string, string>();
  for (let i = 1; i < lines.length; i++) {
    const colon = lines[i].indexOf(":");
    if (colon < 1) throw malformed("header");
    const name = lines[i].slice(0, colon).toLowerCase();
    const value = lines[i].slice(colon + 1).trim();
    headers.set(name, headers.has(name) ? `${headers.get(name)}, ${value}` : value);
  }
  return { firstLine: lines[0], headers };
}

export async function readRequest(reader: ByteReader): Promise<HttpRequest> {
  const { firstLine, headers } = await readHead(reader);
  const [method, target, version] = firstLine.split(" ");
  if (version !== "HTTP/1.1" && version !== "HTTP/1.0") throw malformed("request line");
  const mark = target.indexOf("?");
  return {
    method,
    path: mark < 0 ? target : target.slice(0, mark),
    query: mark < 0 ? "" : target.slice(mark + 1),
    headers,
    body: bodyOf(reader, headers),
    keepsAlive: version === "HTTP/1.1" && headers.get("connection")?.toLowerCase() !== "close",
  };
}

/** The `Content-Type` without its parameters. */
export function mediaType(request: HttpRequest): string {
  return (request.headers.get("content-type") ?? "").split(";")[0].trim().toLowerCase();
}

function bodyOf(reader: ByteReader, headers: Map<string, string>): ByteSource {
  const encoding = headers.get("transfer-encoding");
  if (encoding?.toLowerCase() === "chunked") return inTurn(chunkedBody(reader));
  if (encoding !== undefined) throw malformed("Transfer-Encoding");
  const length = Number(headers.get("content-length") ?? 0);
  if (!Number.isSafeInteger(length) || length < 0) throw malformed("Content-Length");
  return inTurn(reader.next(length));
}

/** A handler that fails may leave a read pending while the server starts to discard the body. Failures persist. */
function inTurn(source: ByteSource): ByteSource {
  let last: Promise<Uint8Array | undefined> | undefined;
  return () => last = last ? last.then(source) : source();
}

function chunkedBody(reader: ByteReader): ByteSource {
  const readLine = async (): Promise<string> => decode(await readAll(reader.until(LINE_END), MAX_HEAD_BYTES));
  let chunk: ByteSource | undefined;
  let isDone = false;
  return async () => {
    while (!isDone) {
      const bytes = await chunk?.();
      if (bytes) return bytes;
      if (chunk && await readLine() !== "") throw malformed("chunk");
      const size = parseInt(await readLine(), 16);
      if (!Number.isSafeInteger(size) || size < 0) throw malformed("chunk size");
      chunk = reader.next(size);
      isDone = size === 0;
      // Trailers mean nothing here.
      if (isDone) { while (await readLine() !== ""); }
    }
  };
}

export async function readJsonObject(body: ByteSource): Promise<Record<string, unknown>> {
  const text = decode(await readAll(body, MAX_JSON_BYTES));
  try {
    const value = JSON.parse(text);
    if (typeof value === "object" && value !== null) return value;
  } catch {
    // The parser's message would quote the text, which may hold secrets.
  }
  throw malformed("JSON object");
}
