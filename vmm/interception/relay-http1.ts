/** Passes a guest's HTTP/1.1 requests on to a site, with the rule's headers. Bodies stream, at their reader's pace. */
import {
  Agent,
  type ClientRequest,
  createServer,
  type IncomingMessage,
  request,
  type ServerResponse,
  STATUS_CODES,
} from "node:http";
import type { Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import { pump } from "../sys/pump.ts";
import { splice } from "../sys/sockets.ts";
import { asIfListening } from "../sys/tls-workarounds.ts";
import { type Refusal, refusalOf, type Site, unreachable } from "./site.ts";

const MAX_HEADER_BYTES = 64 * 1024;

export function relayHttp1(guest: TLSSocket, site: Site): void {
  // One at a time, so that a guest holds no more connections to the site than it has to the gate.
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  agent.createConnection = (_options, done): undefined => {
    site.connect("http/1.1").then((socket) => done!(null, socket), (error) => done!(error, guest));
  };
  const noLimits = { requestTimeout: 0, headersTimeout: 0, keepAliveTimeout: 0 };
  asIfListening(createServer({ ...noLimits, maxHeaderSize: MAX_HEADER_BYTES }))
    .on("request", (asked, answer) => void relay(site, agent, asked, answer).catch(() => guest.destroy()))
    .on("upgrade", (asked, _, head) => void upgrade(site, asked, guest, head).catch(() => guest.destroy()))
    .emit("connection", guest);
}

async function relay(site: Site, agent: Agent, asked: IncomingMessage, answer: ServerResponse): Promise<void> {
  const refuse = ({ status, reason }: Refusal): void => {
    answer.writeHead(status, { "content-type": "text/plain", connection: "close" }).end(`Brood: ${reason}\n`);
  };
  const refusal = refusalFor(site, asked);
  if (refusal) return refuse(refusal);
  const call = await callFor(site, asked, { agent });
  call.on("error", (error) => {
    // A kept connection that the site has just closed is the client's to try again, as it would be without us.
    if (answer.headersSent || call.reusedSocket) asked.socket.destroy();
    else refuse(unreachable(site, error));
  });
  call.on("response", (response) => {
    try {
      answer.sendDate = false;
      answer.writeHead(response.statusCode!, response.statusMessage, response.rawHeaders);
    } catch {
      return void asked.socket.destroy();
    }
    // A stream's first event may be long in coming.
    if (!response.headers["content-length"]) answer.flushHeaders();
    pump(response.on("error", () => asked.socket.destroy()), answer);
  });
  answer.once("close", () => answer.writableFinished || call.destroy());
  if (asked.socket.destroyed) call.destroy();
  else pump(asked, call);
}

/** For WebSockets. Only if the site agrees are the connections joined, or the guest could send it any request. */
async function upgrade(site: Site, asked: IncomingMessage, guest: Socket, head: Buffer): Promise<void> {
  const refuse = ({ status, reason }: Refusal): void => {
    guest.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\n\r\nBrood: ${reason}\n`);
  };
  const abandon = (): void => void guest.destroy();
  guest.once("end", abandon);
  const hasBody = asked.headers["transfer-encoding"] || Number(asked.headers["content-length"]) > 0;
  const refusal = refusalFor(site, asked) ?? (hasBody && { status: 400, reason: "An upgrade cannot have a body" });
  if (refusal) return refuse(refusal);
  const remote = await site.connect("http/1.1").catch((error) => refuse(unreachable(site, error)));
  if (!remote) return;
  const call = await callFor(site, asked, { createConnection: () => remote });
  call.on("error", abandon);
  call.on("upgrade", (response, socket, rest) => {
    guest.write(headOf(response, pairsOf(response.rawHeaders)));
    if (rest.length > 0) guest.write(rest);
    if (head.length > 0) socket.write(head);
    splice(guest.off("end", abandon), socket);
  });
  call.on("response", (response) => {
    const kept = pairsOf(response.rawHeaders).filter(([name]) => !/^(connection|transfer-encoding)$/i.test(name));
    guest.write(headOf(response, [...kept, ["connection", "close"]]));
    response.on("error", abandon).pipe(guest);
  });
  call.end();
}

function refusalFor(site: Site, { method, url, rawHeaders }: IncomingMessage): Refusal | undefined {
  const hosts = pairsOf(rawHeaders).filter(([name]) => name.toLowerCase() === "host").map(([, value]) => value);
  return refusalOf(site, method!, url!, hosts);
}

async function callFor(
  site: Site,
  { method, url: path, headers, rawHeaders }: IncomingMessage,
  connection: { agent: Agent } | { createConnection(): Socket },
): Promise<ClientRequest> {
  const filled = await site.fill(headers);
  // The guest has had its "100 Continue" from us.
  const replaced = new Set(["expect", ...filled.map(({ header }) => header)]);
  const sent = [
    ...pairsOf(rawHeaders).filter(([name]) => !replaced.has(name.toLowerCase())),
    ...filled.flatMap(({ header, value }) => value === undefined ? [] : [[header, value]]),
  ];
  return request({ ...connection, method, path, headers: sent.flat(), maxHeaderSize: MAX_HEADER_BYTES });
}

function pairsOf(rawHeaders: string[]): string[][] {
  return rawHeaders.flatMap((name, at) => at % 2 === 0 ? [[name, rawHeaders[at + 1]]] : []);
}

function headOf({ statusCode, statusMessage }: IncomingMessage, headers: string[][]): Buffer {
  const lines = [`HTTP/1.1 ${statusCode} ${statusMessage}`, ...headers.map((pair) => pair.join(": "))];
  return Buffer.from(`${lines.join("\r\n")}\r\n\r\n`, "latin1");
}
