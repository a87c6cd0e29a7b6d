import { getRequestListener, RequestError } from "@hono/node-server";
import type { IncomingMessage } from "node:http";
import { hasBody } from "./headers.ts";

export type FetchHandler = (request: Request) => Response | Promise<Response>;
export type NodeHandler = ReturnType<typeof getRequestListener>;

/** Hono's adapter, but the rest of a refused upload is read and discarded, so that the client gets to see its answer. */
export function toNodeHandler(fetch: FetchHandler): NodeHandler {
  return getRequestListener((request, { incoming, outgoing }) => {
    if (request.method === "TRACE") throw new RequestError("A Request cannot have this method");
    outgoing.once("finish", () => incoming.removeAllListeners("data").resume());
    // The adapter's own requests only pass for real ones if it may replace the global class.
    const { url, method, headers, signal } = request;
    const stream = hasBody(incoming as IncomingMessage) ? request.body : null;
    const body = stream?.pipeThrough(new TransformStream(), { preventCancel: true });
    return fetch(new Request(url, { method, headers, signal, body }));
  }, { overrideGlobalObjects: false, autoCleanupIncoming: false, errorHandler: refuse });
}

function refuse(error: unknown): Response {
  const [code, message] = error instanceof RequestError ? [400, "The request is malformed"] : [500, "Internal error"];
  return Response.json({ code, message }, { status: code });
}
