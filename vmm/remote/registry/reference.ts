import { VmmError } from "../../sys/errors.ts";

export const DOCKER_HUB = "docker.io";

export interface ImageReference {
  /** A host, perhaps with a port. */
  registry: string;
  repository: string;
  /** A tag, or a digest. */
  version: string;
}

const MAX_REFERENCE_LENGTH = 512;
const HOST = /^([a-z0-9]([a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(:\d{1,5})?$/;
const PATH_PART = /^[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
export const DIGEST = /^sha256:[0-9a-f]{64}$/;

/** Docker's rule: what comes before the first slash is a host if it has a dot or a port, or is `localhost`. */
export function namesRegistry(text: string): boolean {
  return /^([^/]*[.:][^/]*|localhost)\//.test(text);
}

/** The one name of a registry that has several. */
export function canonicalRegistry(host: string): string {
  return host.toLowerCase().replace(/^(index|registry-1)\.docker\.io$/, DOCKER_HUB);
}

/** Reads `[registry/]name[:tag][@digest]`, with Docker's defaults. A digest beats a tag. */
export function parseReference(text: string): ImageReference {
  const invalid = (why: string) =>
    new VmmError("invalid", `${JSON.stringify(text.slice(0, 100))} is not an image reference: ${why}`);
  if (text.length > MAX_REFERENCE_LENGTH) throw invalid(`it is longer than ${MAX_REFERENCE_LENGTH} characters`);

  const pathStart = namesRegistry(text) ? text.indexOf("/") + 1 : 0;
  const registry = pathStart ? canonicalRegistry(text.slice(0, pathStart - 1)) : DOCKER_HUB;
  const [, name, tag = "latest", digest] = /^([^:@]*)(?::([^@]*))?(?:@(.*))?$/s.exec(text.slice(pathStart))!;
  if (!HOST.test(registry) || !URL.canParse(`https://${registry}`)) throw invalid("its registry is not a host");
  if (!name.split("/").every((part) => PATH_PART.test(part))) {
    throw invalid("a name has lower-case letters and digits, separated by '.', '_', '-' or '/'");
  }
  if (!TAG.test(tag)) throw invalid("a tag has up to 128 letters, digits, '.', '_' or '-'");
  if (digest !== undefined && !DIGEST.test(digest)) throw invalid("a digest is 'sha256:' and 64 hex digits");

  const repository = registry === DOCKER_HUB && !name.includes("/") ? `library/${name}` : name;
  return { registry, repository, version: digest ?? tag };
}

export function formatReference({ registry, repository, version }: ImageReference): string {
  return `${registry}/${repository}${DIGEST.test(version) ? "@" : ":"}${version}`;
}
