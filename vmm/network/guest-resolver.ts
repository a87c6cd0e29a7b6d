import type { Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { GUEST_LINK } from "../../envd/wire.ts";
import { errorResponse, framed, parseQuestion, REFUSED, SERVER_FAILURE, unframe } from "./dns-message.ts";
import type { DnsUpstream, Transport } from "./dns-upstream.ts";
import type { NetworkNamespace } from "./namespace.ts";
import { DNS_PORT } from "./network.ts";
import { serveInSlot } from "./slot-server.ts";

const MAX_QUERY_BYTES = 1232;
export const MAX_PENDING_QUERIES = 64;
const MAX_TCP_CONNECTIONS = 16;
const TCP_IDLE_MS = 10_000;

/** A guest's DNS server, on its gateway's address. A name that it may not look up is refused, as a query carries data. */
export function startResolver(
  namespace: NetworkNamespace,
  upstream: DnsUpstream,
  mayResolve: (name: string) => boolean,
): Disposable {
  let pendingQueries = 0;

  async function answer(query: Buffer, transport: Transport): Promise<Buffer | undefined> {
    const question = query.length <= MAX_QUERY_BYTES ? parseQuestion(query) : undefined;
    if (!question) return undefined;
    if (!mayResolve(question.name) || upstream.hides(question.name)) return errorResponse(query, question, REFUSED);
    if (pendingQueries >= MAX_PENDING_QUERIES) return errorResponse(query, question, SERVER_FAILURE);
    pendingQueries++;
    return await upstream.exchange(query, transport)
      .catch(() => errorResponse(query, question, SERVER_FAILURE))
      .finally(() => pendingQueries--);
  }

  async function serveUdp(socket: Deno.DatagramConn): Promise<void> {
    const buffer = new Uint8Array(MAX_QUERY_BYTES);
    while (true) {
      const [query, guest] = await socket.receive(buffer);
      // A guest that gets no response asks again.
      answer(Buffer.from(query), "udp").then((response) => response && socket.send(response, guest)).catch(() => {});
    }
  }

  function serveTcp(socket: Socket): Promise<void> {
    socket.setTimeout(TCP_IDLE_MS, () => socket.destroy());
    return pipeline(socket, async function*(stream) {
      for await (const query of unframe(stream)) {
        const response = await answer(query, "tcp");
        if (!response) throw new Error("Not a query");
        yield framed(response);
      }
    }, socket);
  }

  using undo = new DisposableStack();
  const udp = namespace.enter(() =>
    Deno.listenDatagram({ transport: "udp", hostname: GUEST_LINK.gateway, port: DNS_PORT })
  );
  undo.defer(() => udp.close());
  // Ends when the socket is closed.
  serveUdp(udp).catch(() => {});
  undo.use(serveInSlot(namespace, { port: DNS_PORT, maxConnections: MAX_TCP_CONNECTIONS }, serveTcp));
  return undo.move();
}
