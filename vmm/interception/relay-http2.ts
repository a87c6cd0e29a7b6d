/** The same for a client that speaks only HTTP/2, as those of gRPC do. Trailers pass too. */
import http2, { type ClientHttp2Session, type IncomingHttpHeaders, type ServerHttp2Stream } from "node:http2";
import type { TLSSocket } from "node:tls";
import { type Refusal, refusalOf, type Site, unreachable } from "./site.ts";

const MAX_STREAMS = 100;
const { NGHTTP2_CANCEL, NGHTTP2_FLAG_END_STREAM } = http2.constants;

export function relayHttp2(guest: TLSSocket, site: Site): void {
  const session = http2.performServerHandshake(guest, { settings: { maxConcurrentStreams: MAX_STREAMS } });
  const remote = site.connect("h2").then((socket) => {
    return http2.connect(`https://${site.name}`, { createConnection: () => socket, settings: { enablePush: false } })
      .on("error", () => {}).on("goaway", () => session.close()).on("close", () => session.close());
  });
  remote.catch(() => {});
  session.on("error", () => guest.destroy()).on("stream", (stream, headers) => {
    stream.on("error", () => {});
    relay(site, remote, stream, headers).catch(() => stream.close(NGHTTP2_CANCEL));
  });
}

async function relay(
  site: Site,
  remote: Promise<ClientHttp2Session>,
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
): Promise<void> {
  const refuse = ({ status, reason }: Refusal): void => {
    stream.respond({ ":status": status, "content-type": "text/plain" });
    stream.end(`Brood: ${reason}\n`);
  };
  const hosts = [headers[":authority"], headers.host].filter((host) => host !== undefined);
  const refusal = refusalOf(site, headers[":method"]!, headers[":path"] ?? "", hosts);
  if (refusal) return refuse(refusal);
  const session = await remote.catch((error) => refuse(unreachable(site, error)));
  if (!session) return;

  const sent = { ...headers, ":scheme": "https" } as IncomingHttpHeaders;
  for (const { header, value } of await site.fill(headers)) {
    if (value === undefined) delete sent[header];
    else sent[header] = value;
  }
  if (stream.destroyed) return;
  const call = session.request(sent, { endStream: stream.endAfterHeaders });
  let trailers = {};
  call.on("error", () => {}).on("trailers", (received) => trailers = received);
  call.on("close", () => call.rstCode && stream.close(call.rstCode));
  stream.on("close", () => call.close(NGHTTP2_CANCEL));
  // Node throws at headers that it would not send, and at a stream that has just ended.
  const orCancel = (step: () => void): void => void Promise.try(step).catch(() => stream.close(NGHTTP2_CANCEL));
  stream.on("wantTrailers", () => orCancel(() => stream.sendTrailers(trailers)));
  call.on("response", (response, flags) =>
    orCancel(() => {
      const endStream = (flags & NGHTTP2_FLAG_END_STREAM) !== 0;
      stream.respond(response, { endStream, waitForTrailers: !endStream });
      if (!endStream) call.pipe(stream);
    }));
  if (!stream.endAfterHeaders) stream.pipe(call);
}
