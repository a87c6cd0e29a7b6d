import { DIGEST, type ImageReference, parseReference } from "../../remote/registry/reference.ts";
import { REGISTRY_RETRIES, RegistrySession, type RepositoryAddress } from "../../remote/registry/session.ts";
import { VmmError } from "../../sys/errors.ts";
import { withRetries } from "../../sys/retry.ts";

/** Stands for the colon before a registry's port, which a repository's name cannot hold. */
export const RELAY_PORT_SEPARATOR = "__";

const MAX_REPOSITORIES = 100;
const PATH = /^\/v2\/([^/]+)\/(.+)\/(manifests|blobs)\/([^/]+)$/;
const REQUEST_HEADERS = ["accept", "range"];
const ANSWER_HEADERS = ["content-length", "content-range", "content-type", "docker-content-digest"];

/**
 * A read-only registry in which `HOST/NAME` is the image `NAME` at `HOST`. Its client pulls under the operator's policy
 * and with the operator's credentials, and sees neither.
 */
export class RegistryRelay implements Disposable {
  readonly #sessions = new Map<string, RegistrySession>();

  constructor(
    private readonly addressOf: (image: ImageReference) => RepositoryAddress,
    /** Hears why a request was refused. An answer to HEAD cannot say. */
    private readonly report: (message: string) => void,
  ) {}

  readonly fetch = (request: Request): Promise<Response> =>
    this.#relay(request).catch((error) => {
      const { code, message } = error instanceof VmmError ? error : { code: "unavailable", message: "The pull failed" };
      this.report(message);
      const status = code === "not_found" ? 404 : code === "unavailable" ? 502 : 403;
      return Response.json({ errors: [{ code: "DENIED", message }] }, { status });
    });

  [Symbol.dispose](): void {
    for (const session of this.#sessions.values()) session.close();
  }

  async #relay({ url, method, headers: given }: Request): Promise<Response> {
    const { pathname } = new URL(url);
    if (pathname === "/v2/") return Response.json({});
    const [, host, name, kind, version] = PATH.exec(pathname) ?? [];
    if (!kind || !["GET", "HEAD"].includes(method)) throw new VmmError("invalid", "A build can only pull images");
    const registry = host.replace(RELAY_PORT_SEPARATOR, ":");
    const what = `${registry}/${name}${DIGEST.test(version) ? "@" : ":"}${version}`;
    const image = parseReference(what);
    const session = this.#sessionFor(image);
    const headers = pick(REQUEST_HEADERS, (name) => given.get(name));
    const send = () => session.request(`${kind}/${image.version}`, what, { method, headers });
    const answer = await withRetries(`pull ${what}`, REGISTRY_RETRIES, send);
    if (method === "HEAD") answer.discard();
    const body = method === "HEAD" ? null : ReadableStream.from(answer.body);
    return new Response(body, { status: answer.status, headers: pick(ANSWER_HEADERS, answer.header) });
  }

  #sessionFor(image: ImageReference): RegistrySession {
    const key = `${image.registry}/${image.repository}`;
    if (!this.#sessions.has(key)) {
      if (this.#sessions.size >= MAX_REPOSITORIES) {
        throw new VmmError("invalid", `A build may pull from ${MAX_REPOSITORIES} repositories at most`);
      }
      this.#sessions.set(key, new RegistrySession(this.addressOf(image), "pull"));
    }
    return this.#sessions.get(key)!;
  }
}

function pick(names: string[], valueOf: (name: string) => string | null | undefined): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, valueOf(name)]).filter(([, value]) => value));
}
