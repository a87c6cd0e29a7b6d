/** The tokens of the content API. Each opens one volume, on any node, until it expires or the volume is deleted. */
import { createHmac } from "node:crypto";
import { isSameSecret } from "../../vmm/index.ts";
import type { VolumeRow } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";

/** The SDKs never renew one, so it outlasts a day's work. */
export const TOKEN_LIFETIME_MS = 24 * 3600_000;

type Signer = Pick<VolumeRow, "secret">;

export function newToken(volume: Signer): string {
  return tokenUntil(volume, Date.now() + TOKEN_LIFETIME_MS);
}

export function checkToken(volume: Signer, token: string): void {
  const expiresAtMs = Number.parseInt(token);
  if (!isSameSecret(token, tokenUntil(volume, expiresAtMs))) {
    throw new ApiError("unauthenticated", "The token is not valid for this volume");
  }
  if (expiresAtMs < Date.now()) {
    throw new ApiError("unauthenticated", "The volume's token has expired. Connect to the volume again for a new one.");
  }
}

function tokenUntil({ secret }: Signer, expiresAtMs: number): string {
  return `${expiresAtMs}.${createHmac("sha256", secret).update(`content ${expiresAtMs}`).digest("base64url")}`;
}
