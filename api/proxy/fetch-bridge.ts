import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { TLSSocket } from "node:tls";
import { hasBody } from "./headers.ts";
import { Refusal } from "./refusal.ts";

export type FetchHandler = (request: Request) => Response | Promise<Response>;

/** Answers a Node request with a Web-standard handler. Both bodies stream; the signal aborts if the client leaves. */
export async function answerWith(fetch: FetchHandler, request: IncomingMessage, response: ServerResponse) {
  const clientLeft = new AbortController();
  response.once("close", () => response.writableFinished || clientLeft.abort());
  const chunks = hasBody(request) ? request.iterator({ destroyOnReturn: false }) : undefined;
  try {
    const answer = await fetch(toWebRequest(request, chunks, clientLeft.signal));
    await send(answer, response, clientLeft.signal);
  } catch (error) {
    if (!clientLeft.signal.aborted) throw error;
  } finally {
    // The unread rest of an upload is discarded, so that the client gets to read its answer.
    if (!request.readableEnded) chunks?.return?.().then(() => request.resume(), () => {});
  }
}

function toWebRequest(request: IncomingMessage, chunks: AsyncIterable<Uint8Array> | undefined, signal: AbortSignal) {
  const { method, url = "", rawHeaders, headers: { host = "localhost" } } = request;
  if (!/^[\w.:[\]-]+$/.test(host) || !url.startsWith("/")) throw new Refusal(400, "The host or the path is malformed");
  const scheme = request.socket instanceof TLSSocket ? "https" : "http";
  const body = chunks && method !== "GET" && method !== "HEAD" ? ReadableStream.from(chunks) : undefined;
  try {
    const headers = new Headers();
    for (let i = 0; i < rawHeaders.length; i += 2) headers.append(rawHeaders[i], rawHeaders[i + 1]);
    return new Request(`${scheme}://${host}${url}`, { method, headers, body, signal });
  } catch {
    throw new Refusal(400, "The method, the host or a header is malformed");
  }
}

async function send(answer: Response, response: ServerResponse, clientLeft: AbortSignal): Promise<void> {
  const reader = answer.body?.getReader();
  const cancel = () => void reader?.cancel().catch(() => {});
  if (clientLeft.aborted) return cancel();
  clientLeft.addEventListener("abort", cancel);
  // Unless they are told that a body is empty, the SDKs parse it as JSON.
  const isEmpty = !reader && answer.status !== 204 && !answer.headers.has("content-length");
  response.writeHead(answer.status, [...answer.headers, isEmpty ? ["content-length", "0"] : []].flat());
  // Node holds writes back until the next tick, so a body that is ready leaves in one packet with its headers.
  const flush = setImmediate(() => response.flushHeaders());
  try {
    for (let chunk; (chunk = (await reader?.read())?.value);) {
      if (!response.write(chunk)) await once(response, "drain", { signal: clientLeft });
    }
    response.end();
  } finally {
    clearImmediate(flush);
  }
}
