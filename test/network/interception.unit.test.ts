/** An error that the relay does not catch would end the server, so neither end may cause one. */
import * as fc from "fast-check";
import { once } from "node:events";
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import tls from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { newAuthority, SiteCertificates } from "../../vmm/interception/authority.ts";
import { intercept } from "../../vmm/interception/intercept.ts";
import { connectTcp } from "../../vmm/sys/sockets.ts";

const frame = (type, flags, stream, ...body) => [0, 0, body.length, type, flags, 0, 0, 0, stream, ...body];
const SETTINGS = frame(4, 0, 0);
const bytesOf = (text) => [...Buffer.from(text)];
const HEAD = "Host: api.test\r\n";

const EXCHANGES = [
  [
    "http/1.1",
    bytesOf(
      `POST /a HTTP/1.1\r\n${HEAD}Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\nGET /b HTTP/1.1\r\n${HEAD}\r\n`,
    ),
    bytesOf("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: a\r\n\r\n1\r\nx\r\n0\r\na: b\r\n\r\n"),
  ],
  [
    "http/1.1",
    bytesOf(`GET /a HTTP/1.1\r\n${HEAD}Connection: Upgrade\r\nUpgrade: websocket\r\n\r\nhello`),
    bytesOf("HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nhello"),
  ],
  [
    "h2",
    // POST https://api.test/ with a body. The answer is a 200, a body and trailers.
    [
      ...bytesOf("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
      ...SETTINGS,
      ...frame(1, 4, 1, 0x83, 0x87, 0x84, 1, 8, ...bytesOf("api.test")),
      ...frame(0, 1, 1, 120),
    ],
    [...SETTINGS, ...frame(1, 4, 1, 0x88), ...frame(0, 0, 1, 120), ...frame(1, 5, 1, 0, 1, 97, 1, 98)],
  ],
];

const damaged = (bytes) =>
  fc.array(fc.tuple(fc.nat(bytes.length - 1), fc.nat(255)), { maxLength: 2 })
    .map((changes) => Buffer.from(changes.reduce((all, [at, byte]) => all.with(at, byte), bytes)));

async function listen(handle) {
  const server = net.createServer((socket) => handle(socket.on("error", () => {}))).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return server.address().port;
}

test.each(EXCHANGES)(
  "damaged %s (%#) leaves no error uncaught and no connection open",
  async (protocol, request, answer) => {
    const authority = await newAuthority();
    const context = await new SiteCertificates(() => authority).contextFor("api.test");
    const [answers, open] = [[], new Set()];
    const sitePort = await listen((socket) => {
      open.add(socket.on("close", () => open.delete(socket)));
      socket.once("data", () => sleep(10).then(() => socket.write(answers.pop() ?? "")));
    });
    const site = {
      name: "api.test",
      connect: () => connectTcp("127.0.0.1", sitePort, AbortSignal.timeout(5000)),
      fill: () => Promise.resolve([{ header: "key", value: "value" }]),
    };
    const port = await listen((socket) => intercept(socket, context, site).catch(() => {}));

    const cases = await fc.sample(fc.tuple(damaged(request), damaged(answer), fc.nat(60)), { seed: 17, numRuns: 300 });
    let answered = 0;
    for (let first = 0; first < cases.length; first += 20) {
      await Promise.all(
        cases.slice(first, first + 20).map(async ([sent, answer, waitMs]) => {
          answers.push(answer);
          const options = {
            port,
            host: "127.0.0.1",
            servername: "api.test",
            ca: authority.cert,
            ALPNProtocols: [protocol],
          };
          const guest = tls.connect(options).on("error", () => {}).once("data", () => answered++);
          await once(guest, "secureConnect");
          guest.write(sent);
          await sleep(2 * waitMs);
          guest.destroy();
        }),
      );
    }
    expect(answered).toBeGreaterThan(0);
    await expect.poll(() => open.size, { timeout: 10_000 }).toBe(0);
  },
);
