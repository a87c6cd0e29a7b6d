import {
  type Credentials,
  formatReference,
  type Image,
  isLocalImage,
  openLocalImage,
  openRegistryImage,
  parseReference,
  pullAddress,
  type RegistryPolicy,
} from "../../vmm/index.ts";
import { ApiError } from "../errors.ts";
import type { Caller } from "../teams/teams.ts";
import { EVERY_TEAM } from "./cache.ts";

export type RegistryLogin =
  | { type: "registry"; username: string; password: string }
  | { type: "gcp"; serviceAccountJson: string }
  | { type: "aws" };

/** An image that the caller may read. */
export interface ImageSource {
  /** The same for every spelling of it. */
  name: string;
  /** Whose cache its layers go to. */
  cacheOwner: string;
  open(signal: AbortSignal): Promise<Image>;
}

/** Refuses at once whatever can be refused without asking a registry. */
export function imageSource(
  policy: RegistryPolicy,
  caller: Caller,
  text: string,
  login?: RegistryLogin,
): ImageSource {
  if (isLocalImage(text)) {
    if (!caller.admin) {
      throw new ApiError("forbidden", "Reading an image from the server's own disk needs an admin key");
    }
    return { name: text, cacheOwner: caller.teamId, open: () => openLocalImage(text) };
  }
  const reference = parseReference(text);
  const address = pullAddress(policy, reference, login && credentialsOf(login));
  return {
    name: formatReference(reference),
    cacheOwner: login ? caller.teamId : EVERY_TEAM,
    open: (signal) => openRegistryImage(address, reference.version, { signal, manifests: policy.manifests }),
  };
}

function credentialsOf(login: RegistryLogin): Credentials {
  if (login.type === "registry") return { username: login.username, password: login.password };
  if (login.type === "gcp") return { username: "_json_key", password: login.serviceAccountJson };
  const advice = "Give the username \"AWS\" and the password from `aws ecr get-login-password`.";
  throw new ApiError("invalid", `Brood does not support fromImageRegistry of type aws. ${advice}`, {
    errorCode: "unsupported",
  });
}
