import { lookup } from "node:dns";
import { lookup as lookUpAddresses } from "node:dns/promises";
import http from "node:http";
import https from "node:https";
import { isIP, type LookupFunction } from "node:net";
import { isAddressDenied, type OperatorSettings, parseOperatorPolicy } from "../../network/operator-policy.ts";
import { VmmError } from "../../sys/errors.ts";
import { type HttpRequest, type HttpResponse, sendHttp } from "../../sys/http.ts";
import { hostProxyFor, tunnellingAgent } from "./proxy-agents.ts";

/** The ranges that guests cannot reach either, or "none" for a registry that the operator vouches for. */
export type DenyList = OperatorSettings | "none";

const SILENCE_LIMIT_MS = 15_000;

/**
 * HTTP to addresses that users and registries choose. The address that is checked is the one that is connected to,
 * so no DNS answer, first or second, leads into a denied range.
 */
export class GuardedHttp {
  readonly #denies: (address: string) => boolean;
  // Pools of our own: a connection that a laxer guard opened is never reused.
  readonly #agents = { "http:": new http.Agent({ keepAlive: true }), "https:": new https.Agent({ keepAlive: true }) };
  #tunnels?: http.Agent;

  constructor(
    denyList: DenyList,
    private readonly silenceLimitMs = SILENCE_LIMIT_MS,
    private readonly refusal: (host: string) => VmmError = deniedError,
  ) {
    const policy = denyList === "none" ? undefined : parseOperatorPolicy(denyList);
    this.#denies = (address) => policy !== undefined && isAddressDenied(policy, address);
  }

  async send(url: URL, request: HttpRequest): Promise<HttpResponse> {
    if (url.protocol !== "http:" && url.protocol !== "https:") {
      throw new VmmError("forbidden", `A registry may not send us to a ${url.protocol} URL`);
    }
    const hostname = url.hostname.replace(/^\[|\]$/g, "");
    if (isIP(hostname) && this.#denies(hostname)) throw this.refusal(url.host);
    const proxy = hostProxyFor(url);
    if (proxy) await this.#checkForProxy(hostname);
    return await sendHttp(url, {
      ...request,
      headers: { "user-agent": "brood", ...request.headers },
      agent: proxy ? this.#tunnels ??= tunnellingAgent(proxy) : this.#agents[url.protocol],
      lookup: this.#lookup,
      silenceLimitMs: this.silenceLimitMs,
    });
  }

  close(): void {
    for (const agent of Object.values(this.#agents)) agent.destroy();
    this.#tunnels?.destroy();
  }

  /** The proxy picks the address. A name that this host cannot look up is the proxy's to judge. */
  async #checkForProxy(hostname: string): Promise<void> {
    const addresses = await lookUpAddresses(hostname, { all: true }).catch(() => []);
    if (addresses.some(({ address }) => this.#denies(address))) throw this.refusal(hostname);
  }

  readonly #lookup: LookupFunction = (hostname, options, done) => {
    lookup(hostname, { all: true }, (error, addresses) => {
      if (error) return done(error, "");
      const permitted = addresses.filter(({ address }) => !this.#denies(address));
      if (permitted.length === 0) done(this.refusal(hostname), "");
      else if (options.all) done(null, permitted);
      else done(null, permitted[0].address, permitted[0].family);
    });
  };
}

function deniedError(host: string): VmmError {
  const remedy = "Its operator can list the registry in BROOD_PRIVATE_REGISTRIES";
  return new VmmError("forbidden", `${host} is at an address that this server does not pull from. ${remedy}`);
}
