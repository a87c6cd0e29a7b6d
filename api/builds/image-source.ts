import type { Schemas } from "../../openapi/client.ts";
import { isLocalImage, openLocalImage } from "../../vmm/images/archive.ts";
import type { Image } from "../../vmm/images/image.ts";
import { formatReference, parseReference } from "../../vmm/images/reference.ts";
import { pullAddress, type RegistryPolicy } from "../../vmm/images/registry/policy.ts";
import { openRegistryImage } from "../../vmm/images/registry/pull.ts";
import type { Credentials } from "../../vmm/remote/registry/session.ts";
import type { Caller } from "../auth.ts";
import { ApiError } from "../errors.ts";
import { EVERY_TEAM } from "./cache.ts";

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
  login?: Schemas["FromImageRegistry"],
): ImageSource {
  if (isLocalImage(text)) {
    if (!caller.admin) throw new ApiError(403, "Reading an image from the server's own disk needs an admin key");
    return { name: text, cacheOwner: caller.teamId, open: () => openLocalImage(text) };
  }
  const reference = parseReference(text);
  const address = pullAddress(policy, reference, login && credentialsOf(login));
  return {
    name: formatReference(reference),
    cacheOwner: login ? caller.teamId : EVERY_TEAM,
    open: (signal) => openRegistryImage(address, reference.version, { signal }),
  };
}

function credentialsOf(login: Schemas["FromImageRegistry"]): Credentials {
  if (login.type === "registry") return { username: login.username, password: login.password };
  if (login.type === "gcp") return { username: "_json_key", password: login.serviceAccountJson };
  const advice = "Give the username \"AWS\" and the password from `aws ecr get-login-password`.";
  throw new ApiError(400, `Brood does not support fromImageRegistry of type aws. ${advice}`, {
    errorCode: "unsupported",
  });
}
