import * as vmm from "../../vmm/index.ts";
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
  open(signal: AbortSignal): Promise<vmm.Image>;
}

/** Refuses at once whatever can be refused without asking a registry. */
export function imageSource(
  policy: vmm.RegistryPolicy,
  caller: Caller,
  text: string,
  login?: RegistryLogin,
): ImageSource {
  if (vmm.isLocalImage(text)) {
    if (!caller.admin) {
      throw new ApiError("forbidden", "Reading an image from the server's own disk needs an admin key");
    }
    return { name: text, cacheOwner: caller.teamId, open: () => vmm.openLocalImage(text) };
  }
  const reference = vmm.parseReference(text);
  const address = vmm.pullAddress(policy, reference, login && credentialsOf(login));
  return {
    name: vmm.formatReference(reference),
    cacheOwner: login ? caller.teamId : EVERY_TEAM,
    open: (signal) => vmm.openRegistryImage(address, reference.version, { signal, manifests: policy.manifests }),
  };
}

function credentialsOf(login: RegistryLogin): vmm.Credentials {
  if (login.type === "registry") return { username: login.username, password: login.password };
  if (login.type === "gcp") return { username: "_json_key", password: login.serviceAccountJson };
  const advice = "Give the username \"AWS\" and the password from `aws ecr get-login-password`.";
  throw new ApiError("invalid", `Brood does not support fromImageRegistry of type aws. ${advice}`, {
    errorCode: "unsupported",
  });
}
