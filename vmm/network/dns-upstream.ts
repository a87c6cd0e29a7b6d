import { createSocket } from "node:dgram";
import { once } from "node:events";
import { isIP, isIPv6 } from "node:net";
import { addAbortSignal } from "node:stream";
import { VmmError } from "../sys/errors.ts";
import { connectTcp } from "../sys/sockets.ts";
import { framed, unframe } from "./dns-message.ts";
import { DNS_PORT } from "./network.ts";

const TIMEOUT_PER_SERVER_MS = 3_000;

export type Transport = "udp" | "tcp";

interface DnsServer {
  address: string;
  port: number;
}

/** The DNS servers that answer for guests. The host asks them, so they may be private or on its loopback. */
export class DnsUpstream {
  readonly #configured: DnsServer[];
  #lastToAnswer = 0;

  /** Each is an address, `192.0.2.1:5353` or `[2001:db8::1]:5353`. None means those of the host. */
  constructor(servers: readonly string[] = [], private readonly hiddenDomains: readonly string[] = []) {
    this.#configured = servers.map(parseServer);
  }

  /** The same, but asking these servers. */
  through(servers: readonly string[]): DnsUpstream {
    return servers.length > 0 ? new DnsUpstream(servers, this.hiddenDomains) : this;
  }

  /** Whether the operator keeps this name from guests. */
  hides(name: string): boolean {
    const dotted = `.${name.toLowerCase().replace(/\.$/, "")}`;
    return this.hiddenDomains.some((domain) => dotted.endsWith(`.${domain}`));
  }

  /** Passes on a raw query and returns the raw response. */
  exchange(query: Buffer, transport: Transport): Promise<Buffer> {
    return this.#askInTurn((server, signal) => (transport === "udp" ? overUdp : overTcp)(query, server, signal));
  }

  resolveIpv4(name: string, cancel: AbortSignal): Promise<string[]> {
    if (this.hides(name)) return Promise.resolve([]);
    return this.#askInTurn(({ address, port }, timeout) =>
      Deno.resolveDns(name.replace(/\.?$/, "."), "A", {
        nameServer: { ipAddr: address, port },
        signal: AbortSignal.any([cancel, timeout]),
      })
    );
  }

  async #askInTurn<T>(ask: (server: DnsServer, signal: AbortSignal) => Promise<T>): Promise<T> {
    let cause: unknown;
    const servers = this.#configured.length > 0 ? this.#configured : await hostServers();
    const first = this.#lastToAnswer;
    for (let turn = 0; turn < servers.length; turn++) {
      const index = (first + turn) % servers.length;
      try {
        const answer = await ask(servers[index], AbortSignal.timeout(TIMEOUT_PER_SERVER_MS));
        this.#lastToAnswer = index;
        return answer;
      } catch (error) {
        cause = error;
      }
    }
    throw new VmmError("unavailable", "No DNS server answered", { cause });
  }
}

function parseServer(text: string): DnsServer {
  const [, address = text, port = DNS_PORT] = /^\[(.+)\]:(\d+)$/.exec(text) ?? /^([^:]+):(\d+)$/.exec(text) ?? [];
  if (!isIP(address) || Number(port) < 1 || Number(port) > 65535) {
    throw new VmmError("invalid", `The DNS server "${text}" is not an IP address, with or without a port`);
  }
  return { address, port: Number(port) };
}

/** Read afresh each time, since the file changes when the host moves between networks. */
async function hostServers(): Promise<DnsServer[]> {
  const lines = (await Deno.readTextFile("/etc/resolv.conf")).matchAll(/^nameserver\s+(\S+)/gm);
  return [...lines].map(([, address]) => ({ address, port: DNS_PORT })).filter(({ address }) => isIP(address));
}

async function overUdp(query: Buffer, { address, port }: DnsServer, signal: AbortSignal): Promise<Buffer> {
  const socket = createSocket(isIPv6(address) ? "udp6" : "udp4");
  try {
    socket.connect(port, address);
    await once(socket, "connect", { signal });
    socket.send(query);
    while (true) {
      const [response] = await once(socket, "message", { signal });
      const hasQueryId = response[0] === query[0] && response[1] === query[1];
      if (hasQueryId) return response;
    }
  } finally {
    socket.on("error", () => {}).close();
  }
}

async function overTcp(query: Buffer, { address, port }: DnsServer, signal: AbortSignal): Promise<Buffer> {
  const socket = addAbortSignal(signal, await connectTcp(address, port, signal));
  socket.write(framed(query));
  // Leaving the loop closes the socket.
  for await (const response of unframe(socket)) return response;
  throw new Error("The DNS server closed the connection");
}
