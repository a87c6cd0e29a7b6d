/** A proxy thread's way to the API, which runs on a thread of its own. */
import { getRequestListener, type HttpBindings, RequestError } from "@hono/node-server";
import type { IncomingMessage } from "node:http";
import { Bodies, type BodyCalls, receiveBody } from "./bodies.ts";
import { hasBody } from "./headers.ts";
import type { ApiThreadCalls, Remote } from "./messages.ts";

export class ApiClient {
  readonly #requests = new Bodies();
  readonly bodyCalls: BodyCalls = this.#requests.calls;
  #lastId = 0;

  /** Answers a request. Both bodies stream, and the API hears if the client leaves. */
  readonly answer: ReturnType<typeof getRequestListener> = getRequestListener(
    (request, bindings) => this.#fetch(request, bindings as HttpBindings),
    { overrideGlobalObjects: false, autoCleanupIncoming: false, errorHandler: refuseRequest },
  );

  constructor(private readonly apiThread: () => Remote<ApiThreadCalls>) {}

  async #fetch(request: Request, { incoming, outgoing }: HttpBindings): Promise<Response> {
    const api = this.apiThread();
    const id = ++this.#lastId;
    const closed = new Promise((resolve) => outgoing.once("close", resolve));
    const { method, url, headers } = request;
    if (method === "TRACE") throw new RequestError("A Request cannot have this method");
    const body = await this.#requests.send(id, bodyOf(incoming));
    const answered = api.fetch({ id, method, url, headers: [...headers], body });
    closed.then(async () => {
      if (!outgoing.writableFinished) api.abortFetch.asEvent(id);
      this.bodyCalls.cancelBody(id);
      if ((await answered).body?.isWhole === false) api.cancelBody.asEvent(id);
    }).catch(() => {});
    const response = await answered;
    return new Response(receiveBody(id, response.body, api), response);
  }
}

/** The unread rest of an upload is discarded, so that the client gets to read its answer and keeps its connection. */
function bodyOf(incoming: IncomingMessage): ReadableStream<Uint8Array> | null {
  if (incoming.method === "GET" || incoming.method === "HEAD" || !hasBody(incoming)) return null;
  return ReadableStream.from(async function*() {
    try {
      yield* incoming.iterator({ destroyOnReturn: false });
    } finally {
      incoming.resume();
    }
  }());
}

function refuseRequest(error: unknown): Response {
  const [code, message] = error instanceof RequestError
    ? [400, "The method, the host or the path is malformed"]
    : [500, "Internal error"];
  return Response.json({ code, message }, { status: code });
}
