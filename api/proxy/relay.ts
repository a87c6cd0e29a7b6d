import { type IncomingMessage, request as httpRequest, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { ENVD_PORT } from "../../envd/wire.ts";
import { pump } from "../../vmm/sys/pump.ts";
import { splice } from "../../vmm/sys/sockets.ts";
import { endToEndHeaders, hasBody, type HeaderList } from "./headers.ts";
import type { ProxyLimits } from "./limits.ts";
import type { Upstream } from "./upstream.ts";

/** A client's request and the means to answer it. */
export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** Set if the client asks to switch protocols: the bytes that it sent after its headers. */
  upgradeHead?: Uint8Array;
}

export interface Hop {
  upstream: Upstream;
  port: number;
  /** With its query, if not the request's own. */
  path?: string;
  /** As `endToEndHeaders` takes them. */
  replacedHeaders: Record<string, string | undefined>;
  /** The headers that the client gets. */
  answerHeaders(answer: IncomingMessage): HeaderList;
}

/** The calls that stream a command's output. */
const OUTPUT_PATH = /^\/process\.Process\/(Start|Connect)$/;

/**
 * Passes a request on and its response back, streaming both, each at its reader's pace. Resolves when the exchange
 * is over or the client has left; rejects when the upstream fails, which may be after the response has begun.
 */
export function relay(exchange: Exchange, hop: Hop, limits: ProxyLimits): Promise<void> {
  const { request, response, upgradeHead } = exchange;
  const path = hop.path ?? request.url!;
  const headers = endToEndHeaders(request, hop.replacedHeaders);
  if (upgradeHead) headers.push("Connection", "Upgrade", "Upgrade", request.headers.upgrade!);
  else if (request.headers["transfer-encoding"]) headers.push("Transfer-Encoding", "chunked");
  // Else Node would frame the absent body as chunked, which simple servers do not read.
  else if (/^P/.test(request.method!) && !request.headers["content-length"]) headers.push("Content-Length", "0");

  const { promise, resolve, reject } = Promise.withResolvers<void>();
  using undo = new DisposableStack();
  let aheadBytes = 0;
  let incoming: IncomingMessage | undefined;
  undo.defer(hop.upstream.admit({
    carriesOutput: hop.port === ENVD_PORT && OUTPUT_PATH.test(path),
    abort: () => reject(new Error("the connection was closed")),
    readAhead(bytes) {
      aheadBytes = bytes;
      incoming?.resume();
    },
  }));
  const outgoing = httpRequest({
    agent: hop.upstream,
    port: hop.port,
    method: request.method,
    path,
    headers,
    maxHeaderSize: limits.headerBytes,
    timeout: limits.idleMs,
  });
  undo.defer(() => {
    // The rest of an unwanted upload is discarded, so that the client gets to read its answer.
    request.resume();
    // Does nothing to a connection that has gone back to the pool.
    outgoing.destroy();
  });
  // A response that is queued behind another hears nothing of its connection's end.
  const client = request.socket;
  client.once("close", resolve);
  undo.defer(() => client.off("close", resolve));
  response.once("close", resolve);
  outgoing.on("error", reject);
  outgoing.on("timeout", () => reject(new Error(`nothing was sent for ${limits.idleMs / 1000} s`)));

  let interimResponses = 0;
  outgoing.on("information", () => {
    if (++interimResponses > limits.interimResponses) reject(new Error("too many interim responses"));
  });
  outgoing.on("response", (answer) => {
    incoming = answer.on("error", reject);
    try {
      passHead(answer, hop.answerHeaders(answer), response);
      pump(answer, response, () => aheadBytes);
    } catch (error) {
      reject(error);
    }
  });
  outgoing.on("upgrade", (answer, socket, head) => {
    response.once("close", () => socket.destroy());
    socket.on("error", reject);
    if (!upgradeHead) {
      socket.destroy();
      return reject(new Error("it switched protocols unasked"));
    }
    socket.setTimeout(limits.idleMs, () => reject(new Error("the connection was idle for too long")));
    try {
      switchProtocols(answer, response);
    } catch (error) {
      return reject(error);
    }
    socket.unshift(head);
    client.unshift(upgradeHead);
    splice(client, socket as Socket);
  });

  if (upgradeHead || !hasBody(request)) outgoing.end();
  else {
    // A stream's first chunk may wait for the response to begin.
    if (request.headers["transfer-encoding"]) outgoing.flushHeaders();
    undo.defer(pump(request, outgoing));
  }
  const cleanUp = undo.move();
  return promise.finally(() => cleanUp.dispose());
}

function passHead(answer: IncomingMessage, headers: HeaderList, response: ServerResponse): void {
  const status = answer.statusCode!;
  if (status < 200) throw new Error(`it answered with status ${status}`);
  response.writeHead(status, answer.statusMessage, headers);
  if (answer.headers["content-length"] === undefined) response.flushHeaders();
}

function switchProtocols(answer: IncomingMessage, response: ServerResponse): void {
  const headers = endToEndHeaders(answer, { connection: "Upgrade", upgrade: answer.headers.upgrade });
  response.writeHead(101, headers).flushHeaders();
}
