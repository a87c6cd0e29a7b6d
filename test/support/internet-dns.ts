import net from "node:net";
import { addressResponse, errorResponse, framed, parseQuestion, unframe } from "../../vmm/network/dns-message.ts";

const NO_SUCH_NAME = 3;

/** Serves A records over UDP and TCP. A key of `records` is a name or `*.suffix`. Binds before it returns. */
export function serveDns(hostname, records, { tcp: servesTcp = true } = {}) {
  const asked = [];

  function respond(query) {
    const question = parseQuestion(query);
    const name = question.name.toLowerCase();
    asked.push(name);
    const address = records[name] ?? records[name.replace(/^[^.]+/, "*")];
    return address ? addressResponse(query, question, address) : errorResponse(query, question, NO_SUCH_NAME);
  }

  const udp = Deno.listenDatagram({ transport: "udp", hostname, port: 53 });
  (async () => {
    for await (const [query, client] of udp) await udp.send(respond(Buffer.from(query)), client);
  })().catch(() => {});
  const tcp = net.createServer(async (socket) => {
    try {
      for await (const query of unframe(socket)) socket.write(framed(respond(query)));
    } catch { /* The client has left. */ }
  });
  if (servesTcp) tcp.listen(53);
  return {
    asked,
    [Symbol.dispose]() {
      udp.close();
      if (servesTcp) tcp.close();
    },
  };
}
