/** A real listener in front of plain servers on loopback addresses, which stand for guests. */
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { buffer } from "node:stream/consumers";
import pino from "pino";
import { onTestFinished } from "vitest";
import { listen } from "../../api/proxy/listener.ts";

export const DOMAIN = "brood.localhost";
export const log = pino({ level: "silent" });

/** Far more than sockets buffer, yet little enough that a proxy which holds it all does not harm the host. */
const MAX_FLOOD_BYTES = 256 * 2 ** 20;

let guestsMade = 0;

/** Test files run side by side, and envd's ports are fixed. */
export function newGuestAddress() {
  return `127.${1 + (Deno.pid >> 8) % 250}.${Deno.pid % 256}.${++guestsMade}`;
}

export async function startRig({ fetch = () => new Response("api"), ...options } = {}) {
  const targets = new Map();
  const located = [];
  const listener = await listen({ hostname: "127.0.0.1", port: 0, log, threads: 1, ...options });
  onTestFinished(() => listener.close());
  const locator = {
    locate(sandboxId, options) {
      located.push({ sandboxId, ...options });
      const target = targets.get(sandboxId);
      return Promise.resolve(options.wake ? target.awake : target);
    },
    isPaused: (sandboxId) => Promise.resolve(sandboxId === "paused"),
    accessTokens: () =>
      Promise.resolve([...targets].map(([sandboxId, { accessToken = "none" }]) => ({ sandboxId, accessToken }))),
  };
  await listener.serve({
    fetch,
    locator,
    isApiKey: (key) => Promise.resolve(key === "the server's"),
    domain: `${DOMAIN}:${listener.port}`,
  });

  function addGuest(id, settings = {}) {
    const life = new AbortController();
    const guestAddress = newGuestAddress();
    const target = { kind: "local", guestAddress, gone: life.signal, ...settings };
    targets.set(id, target);
    return {
      target,
      kill: () => life.abort(),
      http: (port, handler) => serve(http.createServer(handler), guestAddress, port),
      tcp: (port, handler) => serve(net.createServer(handler), guestAddress, port),
    };
  }

  function open({ id, port, headers, ...options } = {}) {
    const routing = id && { "E2b-Sandbox-Id": id, "E2b-Sandbox-Port": port };
    const request = http.request({
      host: "127.0.0.1",
      port: listener.port,
      agent: false,
      headers: { ...routing, ...headers },
      ...options,
    });
    onTestFinished(() => void request.destroy());
    return request.on("error", () => {});
  }

  async function send({ body, ...options } = {}) {
    const response = await responseTo(open(options).end(body));
    const bytes = await buffer(response);
    return { status: response.statusCode, headers: response.headers, bytes, text: bytes.toString() };
  }

  /** Writes bytes to the listener and returns all that it says until it closes the connection. */
  async function sendRaw(text) {
    const socket = net.connect(listener.port, "127.0.0.1");
    socket.write(text);
    return (await buffer(socket)).toString();
  }

  return { listener, locator, targets, located, addGuest, open, send, sendRaw };
}

export async function responseTo(request) {
  return (await once(request, "response"))[0];
}

/** Listens until the test ends. `server.sockets` holds the open connections, `server.accepted` counts all. */
export async function serve(server, host, port) {
  server.sockets = new Set();
  server.accepted = 0;
  server.on("connection", (socket) => {
    server.accepted++;
    server.sockets.add(socket.on("error", () => {}).on("close", () => server.sockets.delete(socket)));
  });
  await once(server.listen(port, host), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of server.sockets) socket.destroy();
  });
  return server;
}

/** Answers with what it was sent. */
export async function echoRequest(request, response) {
  const { method, url, headers } = request;
  response.end(JSON.stringify({ method, url, headers, body: (await buffer(request)).toString() }));
}

/** Writes for as long as the reader takes it. `written.bytes` says how much that was. */
export function flood(stream, chunk = Buffer.alloc(65536, "x")) {
  const written = { stream, bytes: 0 };
  const write = () => {
    if (written.bytes >= MAX_FLOOD_BYTES) return;
    written.bytes += chunk.length;
    if (stream.write(chunk)) setImmediate(write);
  };
  stream.on("drain", write);
  write();
  return written;
}

/** Waits until a count has stopped growing, and returns it. */
export async function settled(read) {
  let before;
  while (before !== read()) {
    before = read();
    await new Promise((resolve) => setTimeout(resolve, 300));
  }
  return read();
}
