import http, { type IncomingMessage, type RequestOptions } from "node:http";
import https from "node:https";
import { Readable } from "node:stream";
import { TLSSocket } from "node:tls";
import { type Chunks, readAll } from "./bytes.ts";
import { messageOf, VmmError } from "./errors.ts";
import { patchTlsSocket } from "./tls-workarounds.ts";

/** Without an `agent`, a request has a connection of its own. */
export interface HttpRequest
  extends Pick<RequestOptions, "method" | "agent" | "createConnection" | "lookup" | "socketPath" | "signal">
{
  headers?: Record<string, string>;
  /** A stream is given as a function, so that a repeated request can send it again. */
  body?: string | (() => Iterable<Uint8Array> | Chunks);
  /** For the whole exchange. */
  timeoutMs?: number;
  /** How long the server may stay silent, whether we are connecting, waiting for its answer or reading it. */
  silenceLimitMs?: number;
  rejectUnauthorized?: boolean;
  /** Called once a new connection stands. Until then the server has seen nothing. */
  onConnect?(): void;
}

export interface HttpResponse {
  url: URL;
  status: number;
  header(name: string): string | undefined;
  /** Read it to the end, break off, or call `text` or `discard`. */
  body: Chunks;
  text(maxBytes: number): Promise<string>;
  discard(): void;
}

/**
 * Unlike `fetch`, this follows no redirect, decompresses nothing, takes no proxy from the environment and lets the
 * caller vet addresses. A failure of the network, now or while the body is read, is `unavailable`.
 */
export async function sendHttp(url: URL, request: HttpRequest = {}): Promise<HttpResponse> {
  const { body, signal, timeoutMs, silenceLimitMs, onConnect, ...options } = request;
  signal?.throwIfAborted();
  // Not the URL itself, whose password would be sent.
  const target = { hostname: url.hostname.replace(/^\[|\]$/g, ""), port: url.port, path: url.pathname + url.search };
  const call = (url.protocol === "https:" ? https : http).request({
    agent: options.createConnection ? undefined : false,
    ...target,
    ...options,
  });

  const failure = Promise.withResolvers<never>();
  const fail = (error: unknown): void => {
    const isOurs = error instanceof VmmError || signal?.aborted;
    failure.reject(isOurs ? error : new VmmError("unavailable", `Cannot reach ${url.host}: ${messageOf(error)}`));
    finish();
    call.destroy();
  };
  const failAfter = (ms?: number) => ms ? setTimeout(() => fail(`no answer for ${ms / 1000} s`), ms) : undefined;
  const deadline = failAfter(timeoutMs);
  let silence = failAfter(silenceLimitMs);
  const expectProgress = (): void => {
    clearTimeout(silence);
    silence = failAfter(silenceLimitMs);
  };
  const abort = (): void => fail(signal?.reason);
  const finish = (): void => {
    for (const timer of [deadline, silence]) clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  };
  signal?.addEventListener("abort", abort);
  call.on("error", fail).once("socket", (socket) => {
    if (socket instanceof TLSSocket) patchTlsSocket(socket);
    if (onConnect) socket.once("connect", onConnect);
  });

  if (typeof body === "function") Readable.from(body()).on("error", fail).on("data", expectProgress).pipe(call);
  else call.end(body);
  const answered = new Promise<IncomingMessage>((resolve) => call.once("response", resolve));
  const response = await Promise.race([answered, failure.promise]);
  clearTimeout(silence);
  failure.promise.catch((error) => response.destroy(error));
  response.on("error", () => {});

  async function* chunks(): AsyncGenerator<Uint8Array> {
    try {
      expectProgress();
      for await (const chunk of response) {
        // A slow reader is not the server's silence.
        clearTimeout(silence);
        yield chunk;
        expectProgress();
      }
    } catch (error) {
      fail(error);
      await failure.promise;
    } finally {
      finish();
    }
  }
  return {
    url,
    status: response.statusCode!,
    header: (name) => response.headers[name]?.toString(),
    body: chunks(),
    text: async (maxBytes) => String(await readAll(chunks(), maxBytes, `The answer of ${url.host}`)),
    discard(): void {
      finish();
      if (response.complete) response.resume();
      else call.destroy();
    },
  };
}
