import { once } from "node:events";
import type { Socket } from "node:net";
import { type SecureContext, TLSSocket } from "node:tls";
import { destroyingOnFailure } from "../sys/sockets.ts";
import { patchTlsSocket } from "../sys/tls-workarounds.ts";
import { relayHttp1 } from "./relay-http1.ts";
import { relayHttp2 } from "./relay-http2.ts";
import type { Site } from "./site.ts";

const HANDSHAKE_TIMEOUT_MS = 30_000;
const LAST_BYTES_MS = 5000;

/** Answers a guest's TLS in the site's name, and relays its requests. A client that offers both gets HTTP/1.1. */
export async function intercept(socket: Socket, secureContext: SecureContext, site: Site): Promise<void> {
  const guest = new TLSSocket(socket, { isServer: true, secureContext, ALPNProtocols: ["http/1.1", "h2"] });
  patchTlsSocket(guest).on("error", () => {});
  socket.once("close", () => guest.destroy());
  await destroyingOnFailure(guest, once(guest, "secure", { signal: AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS) }));
  // As a TLS server does. An HTTP/2 session waits for it.
  Object.assign(guest, { secureConnecting: false });
  (guest.alpnProtocol === "h2" ? relayHttp2 : relayHttp1)(guest, {
    ...site,
    connect: async (protocol) => endingWith(guest, await site.connect(protocol)),
  });
}

/** Else a guest could leave any number of connections behind it. What it has sent gets a moment to leave. */
function endingWith(guest: TLSSocket, remote: TLSSocket): TLSSocket {
  const end = (): void => {
    const timer = setTimeout(() => remote.destroy(), LAST_BYTES_MS);
    remote.once("close", () => clearTimeout(timer)).destroySoon();
  };
  if (guest.destroyed) end();
  else guest.once("close", end);
  return remote.once("close", () => guest.off("close", end));
}
