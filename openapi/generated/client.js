// Generated from openapi/client.ts by `npm run generate`. Do not edit.
import { EventSourceParserStream } from "eventsource-parser/stream";
import createClient from "openapi-fetch";
export class BroodError extends Error {
  status;
  body;
  constructor(status, body) {
    super(body.message ?? `The server answered ${status}`);
    this.name = "BroodError";
    this.status = status;
    this.body = body;
  }
}
export function createBroodClient({ url, apiKey, team, fetch }) {
  return createClient({
    baseUrl: url,
    headers: { "X-API-Key": apiKey, "X-Team": team },
    querySerializer: { array: { style: "form", explode: false } },
    fetch
  });
}
export async function unwrap(call) {
  const { data, error, response } = await call;
  if (response.ok) return data;
  throw new BroodError(response.status, typeof error === "object" && error !== null ? error : {});
}
export async function allPages(page) {
  const items = [];
  let nextToken;
  do {
    const call = page(nextToken);
    items.push(...await unwrap(call));
    nextToken = (await call).response.headers.get("X-Next-Token") ?? void 0;
  } while (nextToken);
  return items;
}
const RECONNECT_MS = 1e3;
const SILENCE_LIMIT_MS = 15e3;
export async function* followEvents(client, { sandboxID, signal, onConnection } = {}) {
  let after;
  while (!signal?.aborted) {
    const dropped = new AbortController();
    let silence;
    const expectMore = () => {
      clearTimeout(silence);
      silence = setTimeout(() => dropped.abort(), SILENCE_LIMIT_MS);
    };
    try {
      expectMore();
      const request = {
        params: { query: { after, sandboxID } },
        signal: AbortSignal.any([dropped.signal, signal ?? dropped.signal])
      };
      const body = await unwrap(client.GET("/events/stream", { ...request, parseAs: "stream" }));
      const parser = new EventSourceParserStream({ onComment: expectMore });
      const messages = body.pipeThrough(new TextDecoderStream()).pipeThrough(parser).getReader();
      for (let next; !(next = await messages.read()).done; expectMore()) {
        after = Number(next.value.id);
        if (next.value.event === "open") await onConnection?.(true);
        else yield JSON.parse(next.value.data);
      }
    } catch (error) {
      if (error instanceof BroodError && error.status < 500 && error.status !== 429) throw error;
    } finally {
      clearTimeout(silence);
      dropped.abort();
    }
    if (signal?.aborted) return;
    await onConnection?.(false);
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}
