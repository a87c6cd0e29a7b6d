import net from "node:net";
import { errorResponse, framed, parseQuestion, unframe } from "../../vmm/network/dns-message.ts";

const NO_SUCH_NAME = 3;

/** Serves A records over UDP and TCP. A key of `records` is a name or `*.suffix`. Binds before it returns. */
export function serveDns(hostname, records) {
  const asked = [];

  function respond(query) {
    const question = parseQuestion(query);
    const name = question.name.toLowerCase();
    asked.push(name);
    const address = records[name] ?? records[name.replace(/^[^.]+/, "*")];
    const response = errorResponse(query, question, address ? 0 : NO_SUCH_NAME);
    if (!address || query.readUInt16BE(question.end - 4) !== 1) return response;
    response.writeUInt16BE(1, 6);
    // A pointer to the question's name, type A, class IN, no time to live, and four bytes.
    const record = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, ...address.split(".").map(Number)];
    return Buffer.concat([response, Uint8Array.from(record)]);
  }

  const udp = Deno.listenDatagram({ transport: "udp", hostname, port: 53 });
  (async () => {
    for await (const [query, client] of udp) await udp.send(respond(Buffer.from(query)), client);
  })().catch(() => {});
  const tcp = net.createServer(async (socket) => {
    try {
      for await (const query of unframe(socket)) socket.write(framed(respond(query)));
    } catch { /* The client has left. */ }
  }).listen(53);
  return {
    asked,
    [Symbol.dispose]() {
      udp.close();
      tcp.close();
    },
  };
}
