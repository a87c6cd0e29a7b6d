import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { ENVD_PORT } from "../../envd/wire.ts";
import { echoRequest, flood, responseTo, settled, startRig } from "./rig.ts";

const WAIT = { timeout: 30_000 };
const MIB = 2 ** 20;
const UPGRADE = { connection: "Upgrade", upgrade: "raw" };
const SWITCHING = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: raw\r\n\r\n";
const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");

async function rigWithGuest() {
  const rig = await startRig();
  return { ...rig, guest: rig.addGuest("one"), to: { id: "one", port: 3000 }, envd: { id: "one", port: ENVD_PORT } };
}

test("paths, headers and compressed bodies pass untouched", async () => {
  const { guest, send, to } = await rigWithGuest();
  const compressed = gzipSync("hello");
  let seen;
  await guest.http(3000, (request, response) => {
    seen = request;
    response.writeHead(418, ["Content-Encoding", "gzip", "Set-Cookie", "a=1", "Set-Cookie", "b=2"]).end(compressed);
  });
  const path = "//a/../%2e%2E/b%20c?d=%zz+&&";
  const answer = await send({ ...to, path, headers: { host: "mine.test" } });
  expect(answer).toMatchObject({ status: 418, bytes: compressed, headers: { "set-cookie": ["a=1", "b=2"] } });
  expect(seen.url).toBe(path);
  expect(Object.keys(seen.headers).sort()).toEqual(["connection", "e2b-sandbox-id", "e2b-sandbox-port", "host"]);
  expect(seen.headers.host).toBe("mine.test");
});

test("a body stays a body, whatever the method and the Connection header say", async () => {
  const { guest, sendRaw } = await rigWithGuest();
  await guest.http(ENVD_PORT, echoRequest);
  const head = "/ HTTP/1.1\r\nHost: x\r\nE2b-Sandbox-Id: one\r\nConnection: close, content-length, transfer-encoding";
  expect(await sendRaw(`GET ${head}\r\nContent-Length: 2\r\n\r\nhi`)).toContain("\"body\":\"hi\"");
  expect(await sendRaw(`DELETE ${head}\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n`))
    .toContain("\"body\":\"hi\"");
  expect(await sendRaw(`POST ${head}\r\n\r\n`)).toContain("\"content-length\":\"0\"");
});

test("both directions stream at once, and 32 MiB arrive intact", async () => {
  const { guest, open, to } = await rigWithGuest();
  await guest.http(3000, (request, response) => {
    response.flushHeaders();
    request.pipe(response);
  });
  const request = open({ ...to, method: "POST" });
  request.flushHeaders();
  const response = await responseTo(request);
  request.write("ping");
  await once(response, "readable");
  expect(String(response.read())).toBe("ping");
  const bytes = randomBytes(32 * MIB);
  request.end(bytes);
  expect(digest(await buffer(response))).toBe(digest(bytes));
});

test("a reader that stalls holds back the writer, in either direction", async () => {
  const { guest, open, to } = await rigWithGuest();
  let download;
  await guest.http(3000, (_, response) => download = flood(response));
  const request = open({ ...to, method: "POST" });
  const upload = flood(request);
  await responseTo(request);
  expect(await settled(() => upload.bytes + download.bytes)).toBeLessThan(160 * MIB);
});

test("an answer that comes before the upload's end reaches the client", async () => {
  const { guest, send, envd } = await rigWithGuest();
  await guest.http(ENVD_PORT, (_, response) => response.writeHead(507).end("full"));
  const upload = { method: "POST", body: Buffer.alloc(32 * MIB), headers: { connection: "keep-alive" } };
  expect(await send({ ...envd, ...upload })).toMatchObject({ status: 507, text: "full" });
  expect((await send(envd)).status).toBe(507);
});

test.each([["before", false], ["during", true]])("a client's leaving %s the answer is passed on", async (_, begin) => {
  const { guest, open, envd } = await rigWithGuest();
  const server = await guest.http(ENVD_PORT, (_, response) => begin && response.write("x"));
  const request = open(envd).end();
  await (begin ? responseTo(request) : once(server, "request"));
  request.destroy();
  await expect.poll(() => server.sockets.size, WAIT).toBe(0);
});

test("a client's leaving ends the requests that it had pipelined", async () => {
  const { guest, listener } = await rigWithGuest();
  const server = await guest.http(ENVD_PORT, () => {});
  const client = connect(listener.port, "127.0.0.1");
  client.write("GET / HTTP/1.1\r\nHost: x\r\nE2b-Sandbox-Id: one\r\n\r\n".repeat(3));
  await expect.poll(() => server.sockets.size, WAIT).toBe(3);
  client.destroy();
  await expect.poll(() => server.sockets.size, WAIT).toBe(0);
});

test("a sandbox's death breaks its streams, and answers its waiting requests", async () => {
  const { guest, open, send, envd } = await rigWithGuest();
  const server = await guest.http(ENVD_PORT, (request, response) => request.url === "/stream" && response.write("x"));
  const stream = await responseTo(open({ ...envd, path: "/stream" }).end());
  const waiting = send(envd);
  await once(server, "request");
  guest.kill();
  await expect(buffer(stream)).rejects.toThrow("aborted");
  expect(await waiting).toMatchObject({ status: 502, text: expect.stringContaining("was not found") });
  await expect.poll(() => server.sockets.size, WAIT).toBe(0);
});

test("at a pause, a client that lags still gets all the output that the guest has sent", async () => {
  const rig = await startRig();
  let hasReaders;
  const guest = rig.addGuest("one", { onPause: (listener) => hasReaders = listener });
  let output;
  await guest.http(ENVD_PORT, ({ url }, response) => url === "/health" ? response.end() : output = response);
  const envd = { id: "one", port: ENVD_PORT };
  await rig.send({ ...envd, path: "/health" });
  expect(hasReaders()).toBe(false);

  const answered = responseTo(rig.open({ ...envd, method: "POST", path: "/process.Process/Start" }).end());
  await expect.poll(() => output, WAIT).toBeDefined();
  output.write(Buffer.alloc(30 * MIB));
  const response = await answered;
  expect(hasReaders()).toBe(true);
  await expect.poll(() => output.writableLength, WAIT).toBe(0);
  await settled(() => 0);
  guest.kill();
  let bytes = 0;
  await expect(once(response.on("data", ({ length }) => bytes += length), "end")).rejects.toThrow("aborted");
  expect(bytes).toBe(30 * MIB);
});

test("the API's thread is asked once for a request, however many threads carry however many bytes", async () => {
  const rig = await startRig({ threads: 3, limits: { exchangesPerSandbox: 12 } });
  const guest = rig.addGuest("one");
  const server = await guest.http(3000, (_, response) => response.write(Buffer.alloc(MIB)));
  const to = { id: "one", port: 3000 };
  const streams = await Promise.all(Array.from({ length: 12 }, () => responseTo(rig.open(to).end())));
  expect(rig.located).toHaveLength(12);
  // The limit is the sandbox's and not each thread's, and each thread hears of the sandbox's end.
  for (let i = 0; i < 6; i++) expect((await rig.send(to)).status).toBe(429);
  for (let i = 0; i < 6; i++) expect((await rig.send()).text).toBe("api");
  guest.kill();
  await Promise.all(streams.map((stream) => expect(buffer(stream)).rejects.toThrow("aborted")));
  await expect.poll(() => server.sockets.size, WAIT).toBe(0);
});

test("connections to envd are reused, but never by the sandbox's next VM", async () => {
  const { guest, send, targets, envd } = await rigWithGuest();
  const server = await guest.http(ENVD_PORT, echoRequest);
  for (let i = 0; i < 20; i++) await send({ ...envd, method: "POST", body: "x" });
  expect(server.accepted).toBe(1);

  guest.kill();
  targets.set("one", { ...guest.target, gone: new AbortController().signal });
  expect((await send(envd)).status).toBe(200);
  expect(server.accepted).toBe(2);
});

test("a pooled connection that envd has reset is not used", async () => {
  const { guest, send, envd } = await rigWithGuest();
  const server = await guest.http(ENVD_PORT, echoRequest);
  await send(envd);
  for (const socket of server.sockets) socket.destroy();
  await settled(() => server.sockets.size);
  expect((await send({ ...envd, method: "POST", body: "x" })).status).toBe(200);
});

test("a request is never sent twice, though its reused connection breaks", async () => {
  const { guest, send, envd } = await rigWithGuest();
  let commandsRun = 0;
  await guest.http(ENVD_PORT, (request, response) => {
    if (request.url === "/run" && ++commandsRun) request.socket.destroy();
    else response.end();
  });
  await send(envd);
  expect((await send({ ...envd, method: "POST", path: "/run" })).status).toBe(502);
  expect(commandsRun).toBe(1);
});

test("WebSockets pass, with their protocol, and end with the sandbox", async () => {
  const { guest, listener } = await rigWithGuest();
  const server = Deno.serve({ hostname: guest.target.guestAddress, port: 3000, onListen() {} }, (request) => {
    const { socket, response } = Deno.upgradeWebSocket(request, { protocol: "chat" });
    socket.onopen = () => socket.send("hello");
    socket.onmessage = ({ data }) => socket.send(data);
    return response;
  });
  onTestFinished(() => server.shutdown());
  const headers = { "E2b-Sandbox-Id": "one", "E2b-Sandbox-Port": "3000" };
  const socket = new WebSocket(`ws://127.0.0.1:${listener.port}`, { protocols: ["chat"], headers });
  const next = (type) => new Promise((resolve) => socket.addEventListener(type, resolve, { once: true }));

  expect((await next("message")).data).toBe("hello");
  expect(socket.protocol).toBe("chat");
  const long = "é".repeat(MIB);
  socket.send(long);
  expect((await next("message")).data === long).toBe(true);
  guest.kill();
  expect((await next("close")).wasClean).toBe(false);
});

test("an upgraded connection keeps its first and last bytes, and passes on a client's leaving", async () => {
  const { guest, open, to } = await rigWithGuest();
  const last = randomBytes(8 * MIB);
  await guest.tcp(
    3000,
    (socket) => socket.once("data", () => socket.end(Buffer.concat([Buffer.from(SWITCHING), last]))),
  );
  const [, socket, head] = await once(open({ ...to, headers: UPGRADE }).end(), "upgrade");
  expect(digest(Buffer.concat([head, await buffer(socket)]))).toBe(digest(last));

  const server = await guest.tcp(3001, (socket) => socket.once("data", () => socket.write(SWITCHING)));
  (await once(open({ ...to, port: 3001, headers: UPGRADE }).end(), "upgrade"))[1].destroy();
  await expect.poll(() => server.sockets.size, WAIT).toBe(0);
});

test("a client's leaving while it waits for an upgrade is passed on", async () => {
  const { guest, open, to } = await rigWithGuest();
  const server = await guest.tcp(3000, (socket) => socket.resume());
  const request = open({ ...to, headers: UPGRADE }).end();
  await once(server, "connection");
  request.destroy();
  await expect.poll(() => server.sockets.size, WAIT).toBe(0);
});

test("a refused upgrade gets the guest's answer, and an offer of h2c a plain one", async () => {
  const { guest, send, to } = await rigWithGuest();
  await guest.tcp(3000, (socket) => socket.resume().end(`HTTP/1.1 403 No\r\n\r\n${"x".repeat(8 * MIB)}`));
  const refused = await send({ ...to, headers: UPGRADE });
  expect([refused.status, refused.bytes.length]).toEqual([403, 8 * MIB]);

  await guest.http(3001, echoRequest);
  const h2c = await send({ ...to, port: 3001, method: "POST", body: "hi", headers: { ...UPGRADE, upgrade: "h2c" } });
  expect(JSON.parse(h2c.text).body).toBe("hi");
});
