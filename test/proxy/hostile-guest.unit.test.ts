import * as fc from "fast-check";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { ENVD_PORT, TUNNEL_PORT } from "../../envd/wire.ts";
import { echoRequest, flood, responseTo, settled, startRig } from "./rig.ts";

const WAIT = { timeout: 30_000 };
const envd = { id: "one", port: ENVD_PORT };

async function guestThat(misbehave, limits) {
  const rig = await startRig({ limits });
  const guest = rig.addGuest("one");
  const server = await guest.tcp(ENVD_PORT, (socket) => socket.once("data", () => misbehave(socket)));
  return { ...rig, guest, isDisconnected: () => server.accepted > 0 && server.sockets.size === 0 };
}

const says = (text) => (socket) => socket.write(text, "latin1");
const repeats = (start, text) => (socket) => {
  socket.write(start);
  flood(socket, Buffer.from(text.repeat(1000)));
};

test.each([
  ["speaks no HTTP", says("SSH-2.0-OpenSSH\r\n")],
  ["closes without a word", (socket) => socket.end()],
  ["sends headers without end", repeats("HTTP/1.1 200 OK\r\n", "a: b\r\n")],
  ["sends one header without end", repeats("HTTP/1.1 200 OK\r\na: ", "b")],
  ["sends interim responses without end", repeats("", "HTTP/1.1 102 Processing\r\n\r\n")],
  ["sends too long a header", says(`HTTP/1.1 204 None\r\na: ${"b".repeat(66_000)}\r\n\r\n`)],
  ["sends too many interim responses", (socket) => {
    socket.write("HTTP/1.1 102 Wait\r\n\r\n".repeat(9));
    const answer = setTimeout(() => socket.write("HTTP/1.1 204 None\r\n\r\n"), 5000);
    socket.on("close", () => clearTimeout(answer));
  }],
  ["sends a status that is none", says("HTTP/1.1 042 What\r\n\r\n")],
  ["puts a control character in its status line", says("HTTP/1.1 200 O\x01K\r\n\r\n")],
  ["gives two lengths", says("HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n")],
  ["switches protocols unasked", says("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n")],
])("a guest that %s gets the client a 502, and is cut off", async (_, misbehave) => {
  const { send, isDisconnected } = await guestThat(misbehave);
  expect(await send(envd)).toMatchObject({ status: 502, text: expect.stringContaining("no valid answer") });
  await expect.poll(isDisconnected, WAIT).toBe(true);
});

test("however an answer is damaged, the client's request ends, and the next is served", async () => {
  const answers = [
    "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nSet-Cookie: a=b\r\nTrailer: a\r\n\r\nhi",
    "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 None\r\nTransfer-Encoding: chunked\r\n\r\n2;a\r\nhi\r\n0\r\na: b\r\n\r\n",
    "HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\nhi",
  ];
  let answer;
  const { sendRaw, send } = await guestThat((socket) => socket.end(answer));
  const changes = fc.array(fc.tuple(fc.nat(100), fc.nat(255)), { maxLength: 2 });
  const requests = fc.tuple(fc.constantFrom("GET", "HEAD", "POST"), fc.constantFrom("close", "close, upgrade"));
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...answers), changes, requests, async (text, changes, [method, connection]) => {
      answer = Buffer.from(text);
      for (const [offset, value] of changes) answer[offset % answer.length] = value;
      const headers = `Host: x\r\nE2b-Sandbox-Id: one\r\nConnection: ${connection}\r\nUpgrade: x`;
      expect(await sendRaw(`${method} / HTTP/1.1\r\n${headers}\r\n\r\n`)).toMatch(/^(HTTP\/1.1 \d{3} |$)/);
    }),
    { seed: 6, numRuns: 300 },
  );
  expect((await send()).text).toBe("api");
});

test("a guest that never answers is given up", async () => {
  const { send, isDisconnected } = await guestThat(() => {}, { idleMs: 200 });
  expect(await send(envd)).toMatchObject({ status: 502, text: expect.stringContaining("nothing was sent") });
  await expect.poll(isDisconnected, WAIT).toBe(true);
});

test("a tunnel that never answers is given up", async () => {
  const { send, guest } = await guestThat(() => {}, { connectMs: 500 });
  const tunnel = await guest.tcp(TUNNEL_PORT, (socket) => socket.resume());
  expect(await send({ id: "one", port: 3000 })).toMatchObject({ status: 502, text: expect.stringContaining("timed") });
  await expect.poll(() => tunnel.sockets.size, WAIT).toBe(0);
});

test.each([
  ["falls silent", says("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")],
  ["closes", (socket) => socket.end("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")],
  ["sends trailers without end", repeats("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n", "a: b\r\n")],
])("a guest that %s in mid-answer breaks the client's connection", async (_, misbehave) => {
  const { open, isDisconnected } = await guestThat(misbehave, { idleMs: 1000 });
  await expect(responseTo(open(envd).end()).then(buffer)).rejects.toThrow(/aborted|hang up/);
  await expect.poll(isDisconnected, WAIT).toBe(true);
});

test("an upgraded connection that falls silent is closed", async () => {
  const switches = says("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n");
  const { open, isDisconnected } = await guestThat(switches, { idleMs: 1000 });
  await once(open({ ...envd, headers: { connection: "upgrade", upgrade: "x" } }).end(), "upgrade");
  await expect.poll(isDisconnected, WAIT).toBe(true);
});

test("a guest that talks on a pooled connection is cut off", async () => {
  let pooled;
  const { send, isDisconnected } = await guestThat((socket) => {
    pooled = socket;
    socket.write("HTTP/1.1 204 No Content\r\n\r\n");
  }, { pooledMs: 600_000 });
  expect((await send(envd)).status).toBe(204);
  // The proxy's thread pools the connection just after it has answered, and discards what comes before that.
  await settled(() => pooled.bytesRead);
  pooled.write("HTTP/1.1 200 For the next client\r\n\r\n");
  await expect.poll(isDisconnected, WAIT).toBe(true);
});

test("a pooled connection is closed when it has aged", async () => {
  const { send, isDisconnected } = await guestThat(says("HTTP/1.1 204 No Content\r\n\r\n"), { pooledMs: 100 });
  await send(envd);
  await expect.poll(isDisconnected, WAIT).toBe(true);
});

test("requests that hang on one port leave envd and other sandboxes free", async () => {
  const rig = await startRig({ limits: { exchangesPerSandbox: 3 } });
  const guest = rig.addGuest("one");
  const hanging = await guest.tcp(3000, (socket) => socket.resume());
  await guest.http(3001, echoRequest);
  await guest.http(ENVD_PORT, echoRequest);
  await rig.addGuest("two").http(3000, echoRequest);
  const requests = [1, 2, 3].map(() => rig.open({ id: "one", port: 3000 }).end());
  await expect.poll(() => hanging.sockets.size, WAIT).toBe(3);

  expect(await rig.send({ id: "one", port: 3001 })).toMatchObject({ status: 429, headers: { "retry-after": "1" } });
  expect((await rig.send(envd)).status).toBe(200);
  expect((await rig.send({ id: "two", port: 3000 })).status).toBe(200);
  requests[0].destroy();
  await expect.poll(async () => (await rig.send({ id: "one", port: 3001 })).status, WAIT).toBe(200);
});
