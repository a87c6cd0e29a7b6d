import { Buffer } from "node:buffer";
import { connect } from "node:net";

/** Firecracker's answers are a line or two. More than this comes from a process that a guest has taken over. */
const MAX_ANSWER_BYTES = 64 * 1024;
/** A capture of a very large guest is the slowest request. A process that takes longer than this is stuck. */
const TIMEOUT_MS = 300_000;

export type ApiRequest = readonly [method: "GET" | "PUT" | "PATCH", path: string, body?: object];

/** Firecracker understood a request and refused it. */
export class ApiFault extends Error {
  constructor([method, path]: ApiRequest, readonly reason: string) {
    super(`Firecracker refused ${method} ${path}: ${reason}`);
    this.name = "ApiFault";
  }
}

/**
 * Sends one request, on a connection of its own, so that an idle VM costs the server no descriptor.
 * It speaks just the HTTP that Firecracker does, which keeps a general client's set-up out of every restore.
 */
export function send(socketPath: string, request: ApiRequest, timeoutMs = TIMEOUT_MS): Promise<void> {
  const [method, path, body] = request;
  const json = body ? JSON.stringify(body) : "";
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  const fail = (what: string): void => reject(new Error(`Firecracker ${what} ${method} ${path}`));
  const timer = setTimeout(() => fail("does not answer"), timeoutMs);

  let received = Buffer.alloc(0);
  const socket = connect(socketPath);
  socket.on("error", reject);
  socket.on("close", () => fail("hung up during"));
  socket.on("data", (chunk: Buffer) => {
    received = Buffer.concat([received, chunk]);
    if (received.length > MAX_ANSWER_BYTES) return fail("gave too long an answer to");
    const answer = parseAnswer(received.toString("latin1"));
    if (answer?.ok) resolve();
    else if (answer) reject(new ApiFault(request, faultMessage(answer.body)));
  });
  const head = [`${method} ${path} HTTP/1.1`, "Host: localhost", `Content-Length: ${Buffer.byteLength(json)}`];
  socket.write([...head, "", json].join("\r\n"));
  return promise.finally(() => {
    clearTimeout(timer);
    socket.destroy();
  });
}

/** Gives nothing until the answer is whole. */
function parseAnswer(text: string): { ok: boolean; body: string } | undefined {
  const headEnd = text.indexOf("\r\n\r\n");
  if (headEnd < 0) return undefined;
  const [head, body] = [text.slice(0, headEnd), text.slice(headEnd + 4)];
  if (body.length < Number(/^content-length: *(\d+)/im.exec(head)?.[1] ?? 0)) return undefined;
  return { ok: /^HTTP\/1\.\d 2/.test(head), body };
}

function faultMessage(body: string): string {
  try {
    return String(JSON.parse(body).fault_message).slice(0, 1000);
  } catch {
    return body.slice(0, 1000);
  }
}
