/** What `api.test` and the names below it serve, and the proxies of the stand-in internet. */
import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import net from "node:net";
import tls from "node:tls";
import { connectTcp, splice } from "../../vmm/sys/sockets.ts";
import { asIfListening } from "../../vmm/sys/tls-workarounds.ts";
import { API_SITE, SITE } from "./internet.ts";

const CHUNK = Buffer.alloc(2 ** 20);

/** It keeps the requests that it gets, and does not echo them, as that would give a secret away. */
export function serveApi(internet) {
  const site = { requests: [], sendEvent: undefined };
  async function answer(request, response) {
    const { pathname, searchParams } = new URL(request.url, "https://api.test");
    const seen = { path: pathname, headers: request.headers, rawHeaders: request.rawHeaders, bodyBytes: 0 };
    site.requests.push(seen);
    for await (const chunk of request) seen.bodyBytes += chunk.length;
    if (pathname === "/redirect") return response.writeHead(302, { location: searchParams.get("to") }).end();
    if (pathname === "/events") {
      response.writeHead(200, { "content-type": "text/event-stream" }).write("data: first\n");
      return site.sendEvent = (text) => response.write(`data: ${text}\n`);
    }
    for (seen.sentMiB = 0; seen.sentMiB < Number(searchParams.get("mib")); seen.sentMiB++) {
      if (!response.write(CHUNK)) await once(response, "drain");
    }
    if (request.httpVersion === "2.0") response.addTrailers({ "grpc-status": "7" });
    response.end("ok");
  }
  const handle = (request, response) => answer(request, response).catch(() => {});
  const http1 = https.createServer(internet.tls, handle).on("upgrade", (request, socket) => {
    site.requests.push({ path: request.url, headers: request.headers });
    if (request.url === "/refused") return socket.write("HTTP/1.1 403 No\r\ncontent-length: 2\r\n\r\nno");
    socket.write("HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n");
    socket.on("error", () => {}).pipe(socket);
  });
  internet.api.server = asIfListening(http1);
  return Object.assign(site, {
    last: () => site.requests.at(-1),
    useHttp2: () => void (internet.api.server = http2.createSecureServer(internet.tls, handle)),
  });
}

function listenIn(internet, server, port, connect) {
  const asked = [];
  const join = async (client, host, port, accept) => {
    const address = host === "api.test" ? API_SITE : SITE;
    const remote = await connectTcp(net.isIPv4(host) ? host : address, port, AbortSignal.timeout(10_000));
    client.write(accept);
    splice(client, remote);
  };
  connect(asked, join);
  internet.namespace.enter(() => server.listen(port));
  return { asked, [Symbol.dispose]: () => void server.close() };
}

/** SOCKS5, with a login. `asked` gets `user:password host:port` for each connection. */
export function serveSocks(internet, port, { isTls = false } = {}) {
  const server = isTls ? tls.createServer(internet.tls) : net.createServer();
  return listenIn(internet, server, port, (asked, join) => {
    async function serve(client) {
      const read = async () => client.read() ?? (await once(client, "readable"), client.read());
      await read();
      client.write(Uint8Array.of(5, 2));
      const login = await read();
      client.write(Uint8Array.of(1, 0));
      const request = await read();
      const host = request[3] === 1 ? request.subarray(4, 8).join(".") : String(request.subarray(5, -2));
      const port = request.readUInt16BE(request.length - 2);
      asked.push(`${login.subarray(2, 2 + login[1])}:${login.subarray(3 + login[1])} ${host}:${port}`);
      await join(client, host, port, Uint8Array.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    }
    server.on(
      isTls ? "secureConnection" : "connection",
      (client) => serve(client.on("error", () => {})).catch(() => client.destroy()),
    );
  });
}

/** An HTTP proxy that only tunnels. `asked` gets the same. */
export function serveHttpProxy(internet, port) {
  const server = http.createServer();
  return listenIn(internet, server, port, (asked, join) => {
    server.on("connect", ({ url, headers }, client) => {
      asked.push(`${atob(headers["proxy-authorization"]?.slice(6) ?? "")} ${url}`);
      const [host, port] = url.split(":");
      join(client.on("error", () => {}), host, Number(port), "HTTP/1.1 200 OK\r\n\r\n").catch(() => client.destroy());
    });
  });
}
