import { lookup } from "node:dns";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { isIP, type LookupFunction } from "node:net";
import { Readable } from "node:stream";
import { TLSSocket } from "node:tls";
import { isAddressDenied, type OperatorSettings, parseOperatorPolicy } from "../../network/operator-policy.ts";
import { patchTlsSocket } from "../../network/tls-workarounds.ts";
import { messageOf, VmmError } from "../../sys/errors.ts";

/** The ranges that guests cannot reach either, or "none" for a registry that the operator vouches for. */
export type DenyList = OperatorSettings | "none";

export interface HttpRequest {
  method?: string;
  headers?: Record<string, string>;
  /** A function, so that a repeated request can send it again. */
  body?: () => Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
  signal?: AbortSignal;
}

export interface HttpResponse {
  url: URL;
  status: number;
  header(name: string): string | undefined;
  /** Read it to the end, break off, or call `discard`. */
  body: AsyncIterable<Uint8Array>;
  discard(): void;
}

/** How long a server may stay silent, whether we are connecting, waiting for its answer or reading it. */
export const SILENCE_LIMIT_MS = 15_000;

/**
 * HTTP to addresses that users and registries choose. The address that is checked is the one that is connected to,
 * so no DNS answer, first or second, leads into a denied range. Follows no redirect and decompresses nothing.
 */
export class GuardedHttp {
  readonly #denies: (address: string) => boolean;
  // Pools of our own: a connection that a laxer guard opened is never reused.
  readonly #agents = { "http:": new http.Agent({ keepAlive: true }), "https:": new https.Agent({ keepAlive: true }) };

  constructor(denyList: DenyList, private readonly silenceLimitMs = SILENCE_LIMIT_MS) {
    const policy = denyList === "none" ? undefined : parseOperatorPolicy(denyList);
    this.#denies = (address) => policy !== undefined && isAddressDenied(policy, address);
  }

  /** A failure of the network, now or while the body is read, is `unavailable`. */
  async send(url: URL, { method = "GET", headers, body, signal }: HttpRequest): Promise<HttpResponse> {
    if (url.protocol !== "http:" && url.protocol !== "https:") {
      throw new VmmError("forbidden", `A registry may not send us to a ${url.protocol} URL`);
    }
    signal?.throwIfAborted();
    const hostname = url.hostname.replace(/^\[|\]$/g, "");
    if (isIP(hostname) && this.#denies(hostname)) throw deniedError(url.host);

    const request = (url.protocol === "https:" ? https : http).request({
      agent: this.#agents[url.protocol],
      hostname,
      port: url.port,
      path: url.pathname + url.search,
      method,
      headers: { "user-agent": "brood", ...headers },
      lookup: this.#lookup,
    });
    const failure = Promise.withResolvers<never>();
    failure.promise.catch(() => {});
    const fail = (error: unknown) => {
      const isOurs = error instanceof VmmError || signal?.aborted;
      failure.reject(isOurs ? error : new VmmError("unavailable", `Cannot reach ${url.host}: ${messageOf(error)}`));
      finish();
      request.destroy();
    };
    const abort = () => fail(signal?.reason);
    let timer: ReturnType<typeof setTimeout> | undefined;
    const expectProgress = () => {
      clearTimeout(timer);
      timer = setTimeout(() => fail(`no answer for ${this.silenceLimitMs / 1000} s`), this.silenceLimitMs);
    };
    const finish = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    };
    signal?.addEventListener("abort", abort);
    request.on("error", fail).once("socket", (socket) => {
      if (socket instanceof TLSSocket && !request.reusedSocket) patchTlsSocket(socket);
    });

    expectProgress();
    if (body) Readable.from(body()).on("error", fail).on("data", expectProgress).pipe(request);
    else request.end();
    const answered = new Promise<IncomingMessage>((resolve) => request.once("response", resolve));
    const response = await Promise.race([answered, failure.promise]);
    clearTimeout(timer);
    failure.promise.catch((error) => response.destroy(error));
    response.on("error", () => {});

    async function* chunks(): AsyncGenerator<Uint8Array> {
      try {
        expectProgress();
        for await (const chunk of response) {
          // A slow reader is not the server's silence.
          clearTimeout(timer);
          yield chunk;
          expectProgress();
        }
      } catch (error) {
        fail(error);
        await failure.promise;
      } finally {
        finish();
      }
    }
    return {
      url,
      status: response.statusCode!,
      header: (name) => response.headers[name]?.toString(),
      body: chunks(),
      discard() {
        finish();
        if (response.complete) response.resume();
        else request.destroy();
      },
    };
  }

  close(): void {
    for (const agent of Object.values(this.#agents)) agent.destroy();
  }

  readonly #lookup: LookupFunction = (hostname, options, done) => {
    lookup(hostname, { all: true }, (error, addresses) => {
      if (error) return done(error, "");
      const permitted = addresses.filter(({ address }) => !this.#denies(address));
      if (permitted.length === 0) done(deniedError(hostname), "");
      else if (options.all) done(null, permitted);
      else done(null, permitted[0].address, permitted[0].family);
    });
  };
}

function deniedError(host: string): VmmError {
  return new VmmError(
    "forbidden",
    `${host} is at an address that this server does not pull from. Its operator can list the registry in `
      + "BROOD_PRIVATE_REGISTRIES",
  );
}
