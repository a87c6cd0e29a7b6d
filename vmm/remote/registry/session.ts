import { Buffer } from "node:buffer";
import { messageOf, VmmError } from "../../sys/errors.ts";
import type { HttpRequest, HttpResponse } from "../../sys/http.ts";
import { RetryAfterError, type RetryLimits } from "../../sys/retry.ts";
import { type Credentials, lookUpCredentials } from "./auth-file.ts";
import { type DenyList, GuardedHttp } from "./guarded-http.ts";

export type { Credentials };

/** All that it takes to talk to one repository, with the operator's policy already applied. It is plain JSON. */
export interface RepositoryAddress {
  /** Scheme, host and port. */
  origin: string;
  repository: string;
  /** The caller's own. A secret. */
  credentials?: Credentials;
  /** Holds the operator's credentials, which serve if there are no others, or those are refused. */
  authFile?: string;
  /** Where neither the registry, nor its redirects, nor its token server may be. */
  denyList: DenyList;
}

/** For a request that someone is waiting for. */
export const REGISTRY_RETRIES: RetryLimits = { attempts: 3, firstPauseMs: 250 };
const MAX_REDIRECTS = 5;
const MAX_SMALL_BODY_BYTES = 64 * 1024;
const REDIRECTS = [301, 302, 303, 307, 308];

/** Requests to one repository: answers its challenges, follows its redirects and turns its refusals into errors. */
export class RegistrySession {
  readonly #http: GuardedHttp;
  readonly #origin: URL;
  #authorization: string | undefined;
  /** What to tell whoever is refused. */
  #advice = "It is absent, or needs credentials";

  constructor(
    readonly address: RepositoryAddress,
    private readonly actions: "pull" | "pull,push",
    silenceLimitMs?: number,
  ) {
    this.#http = new GuardedHttp(address.denyList, silenceLimitMs);
    this.#origin = new URL(address.origin);
  }

  /** Returns a 2xx answer. `target` is relative to the repository's URL; `what` names it in errors. */
  async request(target: string | URL, what: string, request: HttpRequest = {}): Promise<HttpResponse> {
    const url = new URL(target, `${this.#origin.origin}/v2/${this.address.repository}/`);
    const { credentials, authFile } = this.address;
    return await this.#request(url, what, request, credentials).catch((error) => {
      if (!(credentials && authFile && error instanceof VmmError && error.code === "forbidden")) throw error;
      return this.#request(url, what, request, undefined);
    });
  }

  close(): void {
    this.#http.close();
  }

  async #request(url: URL, what: string, request: HttpRequest, own: Credentials | undefined): Promise<HttpResponse> {
    const send = () => this.#follow(url, request, this.#origin.origin, this.#authorization);
    let response = await send();
    const challenge = response.header("www-authenticate");
    // A challenge from the target of a redirect could name any token server, and collect the password there.
    if (response.status === 401 && challenge && response.url.origin === this.#origin.origin) {
      response.discard();
      const credentials = own ?? await this.#operatorCredentials();
      if (credentials) this.#advice = "Check the credentials";
      this.#authorization = await this.#answer(challenge, credentials, request.signal);
      response = await send();
    }
    return await this.#accepted(response, what);
  }

  /** A public image can be pulled even if the file or its helper is broken. */
  async #operatorCredentials(): Promise<Credentials | undefined> {
    const { authFile, repository } = this.address;
    try {
      return authFile ? await lookUpCredentials(authFile, this.#origin.host, repository) : undefined;
    } catch (error) {
      // What follows the colon is the helper's own output, which is not for a team to see.
      this.#advice = `The server cannot look up its credentials: ${messageOf(error).split(":")[0]}`;
    }
  }

  /** `authorization` goes to `audience` and to no other origin. */
  async #follow(url: URL, request: HttpRequest, audience: string, authorization?: string): Promise<HttpResponse> {
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const headers = { ...request.headers, ...(authorization && url.origin === audience && { authorization }) };
      const response = await this.#http.send(this.#checked(url), { ...request, headers });
      const location = REDIRECTS.includes(response.status) && URL.parse(response.header("location") ?? "", url);
      if (!location) return response;
      response.discard();
      url = location;
    }
    throw new VmmError("invalid", `${this.#origin.host} redirected more than ${MAX_REDIRECTS} times`);
  }

  #checked(url: URL): URL {
    if (url.protocol !== "http:" || this.#origin.protocol === "http:") return url;
    throw new VmmError("forbidden", `${this.#origin.host} sent us from HTTPS to plain HTTP, at ${url.host}`);
  }

  async #answer(challenge: string, credentials?: Credentials, signal?: AbortSignal): Promise<string | undefined> {
    const { repository } = this.address;
    const basic = credentials
      && `Basic ${Buffer.from(`${credentials.username}:${credentials.password}`).toString("base64")}`;
    if (!/^bearer\s/i.test(challenge)) return basic;

    const parameter = (name: string) => new RegExp(`[\\s,]${name}="?([^",]*)`, "i").exec(challenge)?.[1];
    const realm = URL.parse(parameter("realm") ?? "");
    if (!realm) throw new VmmError("invalid", `${this.#origin.host} asks for a token but names no token server`);
    const service = parameter("service");
    if (service) realm.searchParams.set("service", service);
    realm.searchParams.set("scope", `repository:${repository}:${this.actions}`);

    const what = `a token for ${repository}`;
    const asking = credentials?.identityToken
      ? this.#http.send(this.#checked(realm), { ...refreshRequest(realm, credentials.identityToken), signal })
      : this.#follow(realm, { signal }, realm.origin, basic);
    const response = await this.#accepted(await asking, what);
    const grant = await readJson(response);
    const token = grant?.token ?? grant?.access_token;
    if (typeof token !== "string" || !/^[\x21-\x7e]+$/.test(token)) {
      throw new VmmError("invalid", `${realm.host} answered without ${what}`);
    }
    return `Bearer ${token}`;
  }

  async #accepted(response: HttpResponse, what: string): Promise<HttpResponse> {
    const { status, url } = response;
    if (status >= 200 && status < 300) return response;
    const errors = (await readJson(response).catch(() => undefined))?.errors;
    const reason = Array.isArray(errors) ? errors[0]?.message : undefined;
    const answer = `${url.host} answered ${status}${typeof reason === "string" ? ` (${reason.slice(0, 200)})` : ""}`;
    if (status === 404) throw new VmmError("not_found", `Cannot find ${what}: ${answer}`);
    if (status === 401 || status === 403) {
      // Amazon's registry answers an expired password with 403, and no new challenge.
      this.#authorization = undefined;
      throw new VmmError("forbidden", `No access to ${what}: ${answer}. ${this.#advice}`);
    }
    const mayPass = status >= 500 || status === 408 || status === 429;
    const message = `The request for ${what} failed: ${answer}`;
    const waitMs = retryAfterMs(response.header("retry-after"));
    if (mayPass && waitMs > 0) throw new RetryAfterError(message, waitMs);
    throw new VmmError(mayPass ? "unavailable" : "invalid", message);
  }
}

/** It carries the secret in its body, so it must follow no redirect. */
function refreshRequest(realm: URL, refreshToken: string): HttpRequest {
  const grant = { grant_type: "refresh_token", refresh_token: refreshToken, client_id: "brood" };
  const body = String(new URLSearchParams({ ...Object.fromEntries(realm.searchParams), ...grant }));
  return { method: "POST", headers: { "content-type": "application/x-www-form-urlencoded" }, body };
}

/** The header is a number of seconds, or a date. */
function retryAfterMs(header = ""): number {
  return /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
}

async function readJson(response: HttpResponse): Promise<Record<string, unknown> | undefined> {
  const text = await response.text(MAX_SMALL_BODY_BYTES);
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
