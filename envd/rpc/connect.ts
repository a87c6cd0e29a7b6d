/** Serves protobuf services over the Connect protocol, without compression. */
import type { DescMessage, DescMethod, DescService, Message, MessageJsonType, MessageShape } from "@bufbuild/protobuf";
import { asRefusal, Refusal } from "../errors.ts";
import { ByteReader, readAll } from "../http/byte-reader.ts";
import { type HttpRequest, mediaType } from "../http/request.ts";
import type { HttpResponse } from "../http/response.ts";
import { decode, encode } from "../sys/bytes.ts";
import { ENDS_WITH_PROGRAM_HEADER } from "../wire.ts";
import { type Codec, codecFor, parseRequest } from "./codec.ts";
import { EventStream } from "./event-stream.ts";

const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
const DEFAULT_KEEPALIVE_SECONDS = 90;
const MESSAGE_FLAG = 0;
const END_FLAG = 2;

export interface Call {
  /** The OS user that the caller named, if any. */
  username?: string;
  timeoutMs?: number;
  endsWithProgram?: boolean;
}

type Unary<In, Out> = (request: In, call: Call) => Out | Promise<Out>;
type ServerStreaming<In, Out> = (request: In, call: Call, stream: EventStream<Out>) => Promise<void>;
type ClientStreaming<In, Out> = (requests: AsyncIterable<In>, call: Call) => Promise<Out>;

type Handler<Kind, In, Out> = Kind extends "unary" ? Unary<In, Out>
  : Kind extends "server_streaming" ? ServerStreaming<In, Out>
  : ClientStreaming<In, Out>;

export type Implementation<Service extends DescService> = {
  [Name in keyof Service["method"]]: Handler<
    Service["method"][Name]["methodKind"],
    MessageShape<Service["method"][Name]["input"]>,
    MessageJsonType<Service["method"][Name]["output"]>
  >;
};

export interface Rpc {
  method: DescMethod;
  handler: unknown;
}

/** A service's methods by URL path. */
export function rpcRoutes<Service extends DescService>(
  service: Service,
  implementation: Implementation<Service>,
): [string, Rpc][] {
  return service.methods.map((method) => [
    `/${service.typeName}/${method.name}`,
    { method, handler: implementation[method.localName] },
  ]);
}

export async function serveRpc(rpc: Rpc, request: HttpRequest, response: HttpResponse): Promise<void> {
  const { input, output, methodKind } = rpc.method;
  try {
    const codec = codecFor(mediaType(request), methodKind !== "unary");
    if (methodKind !== "unary") return await serveStream(rpc, codec, request, response);
    const message = parseRequest(codec, input, await readAll(request.body, MAX_MESSAGE_BYTES));
    const answer = await (rpc.handler as Unary<Message, unknown>)(message, callOf(request));
    await response.send(200, mediaType(request), codec.serialize(output, answer));
  } catch (error) {
    if (response.isStarted) throw error;
    await sendRpcError(response, asRefusal(error));
  }
}

export function sendRpcError(response: HttpResponse, refusal: Refusal): Promise<void> {
  return response.sendJson(refusal.status, errorJson(refusal));
}

function errorJson({ code, message }: Refusal): object {
  return { code: code === "disk_full" ? "internal" : code, message };
}

async function serveStream(rpc: Rpc, codec: Codec, request: HttpRequest, response: HttpResponse): Promise<void> {
  const { input, output, methodKind } = rpc.method;
  const requests = readMessages(new ByteReader(request.body), codec, input);
  const send = (message: unknown): Promise<void> => response.sendChunk(...frame(codec.serialize(output, message)));
  response.startChunks(200, { "Content-Type": mediaType(request) });
  let ending = {};
  try {
    const call = callOf(request);
    if (methodKind === "client_streaming") {
      await send(await (rpc.handler as ClientStreaming<Message, unknown>)(requests, call));
    } else {
      const { value: message } = await requests.next();
      if (!message) throw new Refusal("invalid_argument", "the request holds no message");
      const keepaliveMs = 1000 * (positiveHeader(request, "keepalive-ping-interval") ?? DEFAULT_KEEPALIVE_SECONDS);
      using stream = new EventStream(response.socket, send, { keepaliveMs, timeoutMs: call.timeoutMs });
      await (rpc.handler as ServerStreaming<Message, unknown>)(message, call, stream);
    }
  } catch (error) {
    ending = { error: errorJson(asRefusal(error)) };
  }
  await response.endChunks(...frame(encode(JSON.stringify(ending)), END_FLAG));
}

/** A frame is a flag byte, a big-endian length, then the payload. */
export function frame(payload: Uint8Array, flag: number = MESSAGE_FLAG): Uint8Array[] {
  const { length } = payload;
  return [Uint8Array.of(flag, length >>> 24, length >>> 16, length >>> 8, length), payload];
}

async function* readMessages(reader: ByteReader, codec: Codec, schema: DescMessage): AsyncGenerator<Message> {
  while (!await reader.isAtEnd()) {
    const prefix = await reader.read(5);
    if (prefix[0] !== MESSAGE_FLAG) throw new Refusal("unimplemented", "compressed messages are not supported");
    const length = new DataView(prefix.buffer, prefix.byteOffset).getUint32(1);
    if (length > MAX_MESSAGE_BYTES) {
      throw new Refusal("invalid_argument", `a message exceeds ${MAX_MESSAGE_BYTES} bytes`);
    }
    yield parseRequest(codec, schema, await reader.read(length));
  }
}

function callOf(request: HttpRequest): Call {
  return {
    username: usernameOf(request),
    timeoutMs: positiveHeader(request, "connect-timeout-ms"),
    endsWithProgram: request.headers.has(ENDS_WITH_PROGRAM_HEADER),
  };
}

/** Zero counts as absent. */
function positiveHeader(request: HttpRequest, name: string): number | undefined {
  const value = Number(request.headers.get(name) ?? 0);
  if (!(value >= 0 && value <= 1e12)) throw new Refusal("invalid_argument", `malformed header ${name}`);
  return value || undefined;
}

/** Basic credentials with an empty password. The name may itself hold a colon, as in `1000:1000`. */
function usernameOf(request: HttpRequest): string | undefined {
  const authorization = request.headers.get("authorization");
  if (!authorization?.startsWith("Basic ")) return undefined;
  try {
    const credentials = decode(Uint8Array.fromBase64(authorization.slice("Basic ".length)));
    return credentials.slice(0, Math.max(0, credentials.lastIndexOf(":"))) || undefined;
  } catch {
    throw new Refusal("unauthenticated", "malformed Authorization header");
  }
}
