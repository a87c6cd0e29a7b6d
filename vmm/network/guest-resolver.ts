import type { Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { GUEST_LINK } from "../../envd/wire.ts";
import { BY_OPERATOR, type Dialer } from "./dialer.ts";
import {
  addressesIn,
  addressResponse,
  errorResponse,
  framed,
  isSuccess,
  parseQuestion,
  REFUSED,
  SERVER_FAILURE,
  unframe,
} from "./dns-message.ts";
import type { Transport } from "./dns-upstream.ts";
import type { EgressLog } from "./egress-log.ts";
import { judgeLookup } from "./egress-policy.ts";
import type { NetworkNamespace } from "./namespace.ts";
import { DNS_PORT, UNRESOLVED_ADDRESS } from "./network.ts";
import { serveInSlot } from "./slot-server.ts";

const MAX_QUERY_BYTES = 1232;
export const MAX_PENDING_QUERIES = 64;
const MAX_TCP_CONNECTIONS = 16;
const TCP_IDLE_MS = 10_000;

/** A guest's DNS server, on its gateway's address. `dialerNow` gives undefined while the guest is offline. */
export function startResolver(
  namespace: NetworkNamespace,
  dialerNow: () => Dialer | undefined,
  log: EgressLog,
): Disposable {
  let pendingQueries = 0;

  async function answer(query: Buffer, transport: Transport): Promise<Buffer | undefined> {
    const question = query.length <= MAX_QUERY_BYTES ? parseQuestion(query) : undefined;
    if (!question) return undefined;
    const [dialer, name] = [dialerNow(), question.name.toLowerCase()];
    if (!dialer) return errorResponse(query, question, REFUSED);
    const verdict = dialer.dns.hides(name) ? BY_OPERATOR : judgeLookup(dialer.rules, question.name);
    log.add({ kind: "lookup", host: name, ...verdict });
    if (!verdict.allowed) return errorResponse(query, question, REFUSED);
    if (pendingQueries >= MAX_PENDING_QUERIES) return errorResponse(query, question, SERVER_FAILURE);
    pendingQueries++;
    const response = await dialer.dns.exchange(query, transport)
      .catch(() => errorResponse(query, question, SERVER_FAILURE))
      .finally(() => pendingQueries--);
    log.noteAnswer(name, addressesIn(response, question));
    const mayProxyKnow = !isSuccess(response) && dialer.isProxied(name);
    return mayProxyKnow ? addressResponse(query, question, UNRESOLVED_ADDRESS) : response;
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
