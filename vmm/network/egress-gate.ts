import type { IncomingHttpHeaders } from "node:http";
import type { Socket } from "node:net";
import { isDeepStrictEqual } from "node:util";
import type { SiteCertificates } from "../interception/authority.ts";
import { type FilledHeader, HeaderValues, type LookUpCredential } from "../interception/header-values.ts";
import { intercept } from "../interception/intercept.ts";
import { messageOf } from "../sys/errors.ts";
import { splice, startTls } from "../sys/sockets.ts";
import type { Dialer, Route } from "./dialer.ts";
import type { EgressEvent, EgressLog } from "./egress-log.ts";
import { deniesByDefault, judgeName, siteRuleFor } from "./egress-policy.ts";
import type { NetworkNamespace } from "./namespace.ts";
import { EGRESS_GATE_PORT, HTTPS_PORT, UNRESOLVED_ADDRESS, WEB_PORTS } from "./network.ts";
import { originalDestinationOf } from "./original-destination.ts";
import { peekServerName } from "./server-name.ts";
import { reset, serveInSlot } from "./slot-server.ts";

export const MAX_GATE_CONNECTIONS = 512;

export interface GateContext {
  certificates: SiteCertificates;
  lookUpCredential: LookUpCredential;
  hasOperatorProxy: boolean;
}

/** A connection that the gate has let through. */
interface Passage {
  /** The name that it was judged by, if any. */
  name?: string;
  route: Route;
  dialer: Dialer;
}

/**
 * Takes the TCP connections that a slot's rules cannot settle by address, and dials for the guest: those that only a
 * domain may allow, those that may have a header rule, and those that go through a proxy. It reads the server's name
 * from TLS or HTTP and looks that up itself, so the guest cannot reach another site that shares an allowed address.
 */
export class EgressGate implements Disposable {
  readonly #server: Disposable;
  readonly #passing = new Map<Socket, Passage>();
  readonly #values: HeaderValues;
  #dialer: Dialer;

  constructor(
    namespace: NetworkNamespace,
    dialer: Dialer,
    private readonly log: EgressLog,
    private readonly context: GateContext,
  ) {
    this.#dialer = dialer;
    this.#values = new HeaderValues(context.lookUpCredential);
    const listening = { port: EGRESS_GATE_PORT, maxConnections: MAX_GATE_CONNECTIONS };
    this.#server = serveInSlot(namespace, listening, (guest) => this.#admit(guest));
  }

  /** Also ends the connections that the new policy forbids, or sends another way. */
  setDialer(dialer: Dialer): void {
    this.#dialer = dialer;
    for (const [guest, passage] of this.#passing) if (!this.#mayGoOn(passage)) reset(guest);
  }

  [Symbol.dispose](): void {
    this.#server[Symbol.dispose]();
  }

  async #admit(guest: Socket): Promise<void> {
    // Else a guest could leave any number of attempts behind it, past the limit on its connections.
    const left = new AbortController();
    guest.once("close", () => left.abort());
    const { address, port } = originalDestinationOf(guest);
    const { name, isTls } = this.#needsName(address, port) && await peekServerName(guest) || {};
    const dialer = this.#dialer;
    const hasRule = isTls === true && port === HTTPS_PORT && siteRuleFor(dialer.rules, name!) !== undefined;
    const byName = name !== undefined && this.#goesByName(name, address, hasRule);
    const route = byName ? await dialer.routeToName(name, left.signal) : dialer.routeToAddress(address);

    const { allowed, rule } = route;
    const host = name ?? this.log.nameOf(address) ?? address;
    const event: EgressEvent = { kind: "connection", host, port, protocol: "tcp", allowed, rule };
    if (!byName) event.address = address;
    const connect = (): Promise<Socket> => dialer.connect(byName ? name : address, route, port, left.signal);
    const passage = { name: byName ? name : undefined, route, dialer };
    try {
      // The policy may have changed meanwhile.
      if (!allowed || !this.#mayGoOn(passage) || guest.destroyed) return reset(guest);
      this.#passing.set(guest.once("close", () => this.#passing.delete(guest)), passage);
      if (hasRule && byName) await this.#intercept(guest, name, connect, left.signal, event);
      else splice(guest, await connect());
    } catch (error) {
      event.detail = messageOf(error);
      throw error;
    } finally {
      this.log.add(event);
    }
  }

  /** Waiting for a name would stall a protocol in which the server speaks first, so it is done only where needed. */
  #needsName(address: string, port: number): boolean {
    const dialer = this.#dialer;
    if (!dialer.routeToAddress(address).allowed) return true;
    if (port === HTTPS_PORT && dialer.rules.siteRules.length > 0) return true;
    return this.context.hasOperatorProxy && WEB_PORTS.includes(port);
  }

  #goesByName(name: string, address: string, hasRule: boolean): boolean {
    const dialer = this.#dialer;
    const isAddressOpen = dialer.routeToAddress(address).allowed;
    if (judgeName(dialer.rules, name) && (!isAddressOpen || this.context.hasOperatorProxy)) return true;
    if (hasRule && isAddressOpen) return true;
    // Under an allow list no other name is looked up, since a query carries data.
    const mayGoAnywhere = !deniesByDefault(dialer.rules) && (isAddressOpen || address === UNRESOLVED_ADDRESS);
    return this.context.hasOperatorProxy && mayGoAnywhere;
  }

  #mayGoOn({ name, route, dialer }: Passage): boolean {
    const now = this.#dialer;
    if (now === dialer) return true;
    if (!isDeepStrictEqual(now.rules.proxy, dialer.rules.proxy)) return false;
    if (name && judgeName(now.rules, name)) return true;
    return route.hosts.every((host) =>
      host === name ? now.rules.denied.length === 0 : now.routeToAddress(host).allowed
    );
  }

  async #intercept(
    guest: Socket,
    name: string,
    connect: () => Promise<Socket>,
    left: AbortSignal,
    event: EgressEvent,
  ): Promise<void> {
    await intercept(guest, await this.context.certificates.contextFor(name), {
      name,
      connect: (protocol) =>
        connect().then((socket) => startTls(socket, name, left, { ALPNProtocols: [protocol] })).catch((error) => {
          this.log.add({ ...event, detail: messageOf(error) });
          throw error;
        }),
      fill: (sent) => this.#fill(name, sent),
    });
  }

  async #fill(name: string, sent: IncomingHttpHeaders): Promise<FilledHeader[]> {
    const { rules } = this.#dialer;
    const { site, headers = [] } = siteRuleFor(rules, name) ?? {};
    const filled = await Promise.all(headers.map((rule) => this.#values.fill(rules.owner!, rule, sent[rule.header])));
    for (const { header, value, secrets, whyLeftOut: detail } of filled) {
      const event = { kind: "header", host: name, allowed: value !== undefined, rule: `rules: ${site}` } as const;
      for (const secret of secrets.length > 0 ? secrets : [undefined]) {
        this.log.add({ ...event, header, secret, detail });
      }
    }
    return filled;
  }
}
