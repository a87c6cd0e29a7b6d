import { once } from "node:events";
import type { Socket } from "node:net";
import { connectTcp, splice } from "../sys/sockets.ts";
import type { DnsUpstream } from "./dns-upstream.ts";
import { allowsAddress, allowsName, type EgressRules } from "./egress-policy.ts";
import type { NetworkNamespace } from "./namespace.ts";
import { NAME_GATE_PORT } from "./network.ts";
import { originalPortOf } from "./original-port.ts";
import { serverNameIn } from "./server-name.ts";
import { reset, serveInSlot } from "./slot-server.ts";

export const MAX_GATE_CONNECTIONS = 512;
const OPENING_TIMEOUT_MS = 10_000;
const CONNECT_TIMEOUT_MS = 10_000;
const MAX_ADDRESSES_TRIED = 3;
const PROBE_AFTER_MS = 60_000;

export interface GateContext {
  dns: DnsUpstream;
  /** The gate dials from the host, past the rules that hold the guest, so it must ask. */
  isForbidden(address: string): boolean;
}

/**
 * Enforces the domains of `allowOut`. The slot's rules divert here each TCP connection that no address allows. The
 * gate reads the server's name from TLS or HTTP and looks it up itself, so the guest can neither reach another
 * site that shares an allowed address, nor attach an allowed name to an address of its choice.
 */
export class NameGate implements Disposable {
  readonly #server: Disposable;
  readonly #passing = new Map<Socket, { name: string; address: string }>();
  #rules: EgressRules;

  constructor(namespace: NetworkNamespace, rules: EgressRules, private readonly context: GateContext) {
    this.#rules = rules;
    const listening = { port: NAME_GATE_PORT, maxConnections: MAX_GATE_CONNECTIONS };
    this.#server = serveInSlot(namespace, listening, (guest) => this.#admit(guest));
  }

  /** Also ends the connections that the new rules forbid. */
  setRules(rules: EgressRules): void {
    this.#rules = rules;
    for (const [guest, { name, address }] of this.#passing) {
      if (!allowsName(rules, name) && !allowsAddress(rules, address)) reset(guest);
    }
  }

  [Symbol.dispose](): void {
    this.#server[Symbol.dispose]();
  }

  async #admit(guest: Socket): Promise<void> {
    const port = originalPortOf(guest);
    const name = await peekServerName(guest);
    if (!allowsName(this.#rules, name)) throw new Error("The name is not allowed");
    // Else a guest could leave any number of attempts behind it, past the limit on its connections.
    const left = new AbortController();
    guest.once("close", () => left.abort());
    const { remote, address } = await this.#dial(name, port, left.signal);
    splice(guest, remote.setKeepAlive(true, PROBE_AFTER_MS));
    if (guest.destroyed) return;
    this.#passing.set(guest.once("close", () => this.#passing.delete(guest)), { name, address });
    // They may have changed meanwhile.
    this.setRules(this.#rules);
  }

  async #dial(name: string, port: number, left: AbortSignal): Promise<{ remote: Socket; address: string }> {
    const { dns, isForbidden } = this.context;
    for (const address of (await dns.resolveIpv4(name, left)).slice(0, MAX_ADDRESSES_TRIED)) {
      if (isForbidden(address)) continue;
      const signal = AbortSignal.any([left, AbortSignal.timeout(CONNECT_TIMEOUT_MS)]);
      const remote = await connectTcp(address, port, signal).catch(() => {});
      if (remote) return { remote, address };
    }
    throw new Error("No permitted address of the name answers");
  }
}

/** Leaves the bytes that it reads in the stream. */
async function peekServerName(socket: Socket): Promise<string> {
  const signal = AbortSignal.timeout(OPENING_TIMEOUT_MS);
  let bytes = Buffer.alloc(0);
  while (true) {
    await once(socket, "readable", { signal });
    const chunk = socket.read();
    if (!chunk) throw new Error("The connection ended before it named a server");
    bytes = Buffer.concat([bytes, chunk]);
    const opening = serverNameIn(bytes);
    if (opening === "nameless") throw new Error("The connection names no server");
    if (opening === "incomplete") continue;
    socket.unshift(bytes);
    return opening.name;
  }
}
