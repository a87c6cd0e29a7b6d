import { once } from "node:events";
import { Agent } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../api/proxy/listener.ts";
import { flood, log, responseTo, settled, startRig } from "./rig.ts";

const MIB = 2 ** 20;

test("a port in use is named, with the remedy", async () => {
  const { port } = (await startRig()).listener;
  await expect(listen({ hostname: "127.0.0.1", port, log }))
    .rejects.toThrow(`Cannot listen on 127.0.0.1:${port}: the port is already in use`);
});

test("until the server is up, every request gets 503", async () => {
  const listener = await listen({ hostname: "127.0.0.1", port: 0, log });
  onTestFinished(() => listener.close());
  const response = await fetch(`http://127.0.0.1:${listener.port}/health`);
  expect([response.status, await response.json()]).toEqual([503, { code: 503, message: "Brood is starting" }]);
});

test("the API gets a Web-standard request, and both bodies stream", async () => {
  const { open } = await startRig({
    fetch: (request) => new Response(request.body, { status: 201, headers: { "x-url": request.url } }),
  });
  const request = open({ method: "POST", path: "//a?b", headers: { host: "api.test:81" } });
  request.flushHeaders();
  const response = await responseTo(request);
  expect([response.statusCode, response.headers["x-url"]]).toEqual([201, "http://api.test:81//a?b"]);
  request.write("ping");
  expect(String((await once(response, "data"))[0])).toBe("ping");
});

test("a request without a body has none, and can be copied", async () => {
  const { send } = await startRig({ fetch: (request) => Response.json(new Request(request).body) });
  expect((await send({ method: "DELETE" })).text).toBe("null");
});

test("an API body is produced at the client's pace, and cancelled when it leaves", async () => {
  let produced = 0;
  let signal;
  const cancelled = Promise.withResolvers();
  const pull = (controller) => {
    produced += MIB;
    controller.enqueue(new Uint8Array(MIB));
  };
  const { open } = await startRig({
    fetch(request) {
      signal = request.signal;
      return new Response(new ReadableStream({ pull, cancel: cancelled.resolve }));
    },
  });
  const request = open({ method: "PUT" });
  const upload = flood(request);
  await responseTo(request);
  expect(await settled(() => produced + upload.bytes)).toBeLessThan(100 * MIB);
  expect(signal.aborted).toBe(false);
  request.destroy();
  await cancelled.promise;
  expect(signal.aborted).toBe(true);
});

test.each([
  ["ignores", () => {}],
  ["reads the start of", (body) => body.getReader().read()],
  ["cancels", (body) => body.cancel()],
])("when the API %s an upload, the client gets its answer and keeps its connection", async (_, handle) => {
  const { send } = await startRig({
    async fetch(request) {
      if (request.body) await handle(request.body);
      return new Response("too large", { status: 413 });
    },
  });
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  expect((await send({ agent, method: "PUT", body: Buffer.alloc(32 * MIB) })).text).toBe("too large");
  expect((await send({ agent })).status).toBe(413);
});

test("when the proxy refuses an upload, the client gets its answer and keeps its connection", async () => {
  const { send } = await startRig();
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  const upload = { agent, id: "absent", port: 80, method: "PUT", body: Buffer.alloc(32 * MIB) };
  expect((await send(upload)).status).toBe(502);
  expect((await send({ agent })).text).toBe("api");
});

test("an upload that is cut short is an error to its reader", async () => {
  const reading = Promise.withResolvers();
  const { open } = await startRig({ fetch: (request) => new Promise(() => reading.resolve([request.text()])) });
  const request = open({ method: "PUT" });
  request.write("half");
  const [text] = await reading.promise;
  request.destroy();
  await expect(text).rejects.toThrow();
});

test("a malformed request gets 400, and a failing handler 500", async () => {
  const { send, sendRaw } = await startRig({ fetch: () => Promise.reject(new Error("secret")) });
  expect((await send({ headers: { host: "a/b" } })).status).toBe(400);
  expect((await send({ method: "TRACE" })).status).toBe(400);
  expect(await sendRaw("nonsense\r\n\r\n")).toMatch(/^HTTP\/1.1 400/);
  expect(await sendRaw(`GET / HTTP/1.1\r\na: ${"b".repeat(66_000)}\r\n\r\n`)).toMatch(/^HTTP\/1.1 431/);
  expect(JSON.parse((await send()).text)).toEqual({ code: 500, message: "Internal error" });
});

test("closing does not wait for streams", async () => {
  const { open, listener } = await startRig({ fetch: () => new Response(new ReadableStream()) });
  const stream = buffer(await responseTo(open().end()));
  await Promise.all([listener.close(), expect(stream).rejects.toThrow("aborted")]);
});
