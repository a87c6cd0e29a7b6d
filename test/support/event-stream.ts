import { EventSourceParserStream } from "eventsource-parser/stream";
import { onTestFinished } from "vitest";

/** Collects a server's events until the test ends. Each gains `position`, its id in the stream. */
export async function followEvents(server, query = "", headers = {}) {
  const left = new AbortController();
  onTestFinished(() => left.abort());
  const request = { headers: { "X-API-Key": server.apiKey, ...headers }, signal: left.signal };
  const { body } = await fetch(`${server.url}/events/stream?${query}`, request);
  const events = [];
  const ended = (async () => {
    for await (
      const { event, id, data } of body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream())
    ) {
      if (!event) events.push({ position: id, ...JSON.parse(data) });
    }
  })().catch(() => {});
  return { events, ended, changes: () => events.map(({ type, eventData }) => eventData.change ?? type) };
}
