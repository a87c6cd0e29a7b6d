import type { OperatorSettings } from "../../network/operator-policy.ts";
import { canonicalRegistry, DOCKER_HUB, type ImageReference } from "../../remote/registry/reference.ts";
import type { Credentials, RepositoryAddress } from "../../remote/registry/session.ts";
import { VmmError } from "../../sys/errors.ts";
import type { Mirror } from "../../sys/registry-url.ts";
import type { ManifestCache } from "./pull.ts";

/** What the operator says about registries. */
export interface RegistryPolicy {
  /** Hosts. Empty allows all. */
  allowed: readonly string[];
  /** Registries that may be at a denied address, and may lack TLS. */
  private: readonly URL[];
  /** So may these. */
  mirrors: readonly Mirror[];
  /** Its credentials serve every team's pulls, and no push. */
  authFile?: string;
  denyList: OperatorSettings;
  manifests?: ManifestCache;
}

/** A team's own credentials are meant for the registry itself, so a pull with them passes its mirror by. */
export function pullAddress(policy: RegistryPolicy, image: ImageReference, own?: Credentials): RepositoryAddress {
  const direct = pushAddress(policy, image, own);
  const mirror = policy.mirrors.find(({ registry }) => canonicalRegistry(registry) === image.registry)?.url;
  if (own) return direct;
  if (!mirror) return { ...direct, authFile: policy.authFile };
  return {
    origin: mirror.origin,
    repository: [...mirror.pathname.split("/").filter(Boolean), image.repository].join("/"),
    authFile: policy.authFile,
    denyList: "none",
  };
}

export function pushAddress(policy: RegistryPolicy, image: ImageReference, own?: Credentials): RepositoryAddress {
  const { registry, repository } = image;
  if (policy.allowed.length > 0 && !policy.allowed.map(canonicalRegistry).includes(registry)) {
    throw new VmmError("forbidden", `${registry} is not an allowed registry here: use ${policy.allowed.join(", ")}`);
  }
  const privateUrl = privateRegistryUrl(policy, registry);
  return {
    origin: privateUrl?.origin ?? `https://${registry === DOCKER_HUB ? "registry-1.docker.io" : registry}`,
    repository,
    credentials: own,
    denyList: privateUrl ? "none" : policy.denyList,
  };
}

export function privateRegistryUrl(policy: RegistryPolicy, registry: string): URL | undefined {
  return policy.private.find(({ host }) => host === registry);
}
