import { eq } from "drizzle-orm";
import { createHash, timingSafeEqual } from "node:crypto";
import { randomSecret } from "../vmm/sys/random-id.ts";
import { apiKeys } from "./db/schema/index.ts";
import { ApiError } from "./errors.ts";
import type { Services } from "./services.ts";

export const DEFAULT_TEAM = "default";

export interface Caller {
  teamId: string;
  /** May manage keys and nodes. An admin's sandboxes and templates are still only those of its team. */
  admin: boolean;
}

/** In the form that older SDKs insist on. */
export function newApiKey(): string {
  return `e2b_${randomSecret()}`;
}

export function hashApiKey(key: string): string {
  return createHash("sha256").update(key).digest("hex");
}

/** Only hashes are compared, so neither this nor the database's index leaks a key through its timing. */
export async function authenticate({ db, rootKey }: Services, key: string | undefined): Promise<Caller> {
  if (!key) throw new ApiError(401, "No API key: send it in the X-API-Key header (E2B_API_KEY for the SDKs)");
  const [hash, rootHash] = [key, rootKey].map(hashApiKey);
  const encoder = new TextEncoder();
  if (timingSafeEqual(encoder.encode(hash), encoder.encode(rootHash))) return { teamId: DEFAULT_TEAM, admin: true };
  const [caller] = await db.select({ teamId: apiKeys.teamId, admin: apiKeys.admin }).from(apiKeys).where(
    eq(apiKeys.hash, hash),
  );
  if (!caller) throw new ApiError(401, "The API key is not valid on this server");
  return caller;
}

export function requireAdmin(caller: Caller): void {
  if (!caller.admin) throw new ApiError(403, "This needs an admin key");
}
