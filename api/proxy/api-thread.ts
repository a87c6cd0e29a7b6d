/** The API thread's end of one proxy thread: it answers API requests, and says where sandboxes are. */
import type { Logger } from "pino";
import { isSignedWith } from "../../envd/signature.ts";
import { VmmError } from "../../vmm/sys/errors.ts";
import type { SandboxLocator } from "../sandboxes/routing.ts";
import { Bodies, type BodyCalls, receiveBody } from "./bodies.ts";
import type { Lives } from "./lives.ts";
import type { ApiThreadCalls, Found } from "./messages.ts";

export interface Handlers {
  /** The API. */
  fetch(request: Request): Response | Promise<Response>;
  locator: SandboxLocator;
  isApiKey: ApiThreadCalls["isApiKey"];
  volumeSocket: ApiThreadCalls["volumeSocket"];
  /** As clients are told it: sandboxes are `<port>-<id>.<domain>`. May end in a port. */
  domain: string;
}

interface Parts {
  handlers(): Handlers;
  thread(): Pick<BodyCalls, "readBody">;
  lives: Lives;
  log: Logger;
}

export function apiThreadCalls({ handlers, thread, lives, log }: Parts): ApiThreadCalls {
  const responses = new Bodies();
  const underWay = new Map<number, AbortController>();

  async function find<T>(search: (locator: SandboxLocator) => Promise<T | undefined>): Promise<Found<T>> {
    try {
      return { found: await search(handlers().locator) };
    } catch (error) {
      log.warn({ err: error }, "Cannot locate a sandbox");
      return { failure: { reason: error instanceof VmmError ? error.message : undefined } };
    }
  }

  return {
    readBody: responses.calls.readBody,

    cancelBody(id) {
      underWay.delete(id);
      responses.calls.cancelBody(id);
    },

    async fetch({ id, method, url, headers, body }) {
      const clientLeft = new AbortController();
      underWay.set(id, clientLeft);
      let sent;
      try {
        const init = { method, headers, body: receiveBody(id, body, thread()), signal: clientLeft.signal };
        const response = await handlers().fetch(new Request(url, init));
        sent = await responses.send(id, response.body);
        return { status: response.status, headers: [...response.headers], body: sent };
      } finally {
        if (sent?.isWhole !== false) underWay.delete(id);
      }
    },

    abortFetch: (id) => underWay.get(id)?.abort(),

    locate: (sandboxId, options) =>
      find(async (locator) => {
        const target = await locator.locate(sandboxId, options);
        return target && lives.send(target);
      }),

    findSigner: (method, query) =>
      find(async (locator) => {
        const signed = new URLSearchParams(query);
        for (const { sandboxId, accessToken } of await locator.accessTokens({ method, query: signed })) {
          if (isSignedWith(accessToken, method, signed)) return sandboxId;
        }
      }),

    isPaused: (sandboxId) => handlers().locator.isPaused(sandboxId).catch(() => false),
    // In doubt it is withheld.
    isApiKey: (key) => handlers().isApiKey(key).catch(() => true),
    volumeSocket: (...args) =>
      handlers().volumeSocket(...args).catch((err) => void log.warn({ err }, "Cannot serve a volume")),
    logError: (error, message) => log.error({ err: error }, message),
  };
}
