import { eq, sql } from "drizzle-orm";
import { isSameSecret } from "../../vmm/index.ts";
import { sha256 } from "../../vmm/sys/bytes.ts";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import type { Database } from "../db/database.ts";
import { type ApiKeyRow, apiKeys } from "../db/schema/index.ts";
import { ApiError, notFound } from "../errors.ts";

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

/** Who may call, and for which team. A team is no more than the name that its keys share. */
export class Teams {
  /** `rootKey` is the operator's: an admin of the default team, which works without the database. */
  constructor(private readonly db: Database, private readonly rootKey: string) {}

  /** Only hashes are compared, so the database's index leaks no key through its timing. */
  async authenticate(key: string | undefined): Promise<Caller> {
    if (!key) {
      throw new ApiError("unauthenticated", "No API key: send it in the X-API-Key header (E2B_API_KEY for the SDKs)");
    }
    const hash = sha256(key);
    if (isSameSecret(hash, sha256(this.rootKey))) return { teamId: DEFAULT_TEAM, admin: true };
    const [row] = await this.db.select().from(apiKeys).where(eq(apiKeys.hash, hash));
    if (!row) throw new ApiError("unauthenticated", "The API key is not valid on this server");
    return { teamId: row.teamId, admin: row.admin };
  }

  isKey(key: string): Promise<boolean> {
    return this.authenticate(key).then(
      () => true,
      (error) => error instanceof ApiError ? false : Promise.reject(error),
    );
  }

  listKeys(): Promise<ApiKeyRow[]> {
    return this.db.select().from(apiKeys).orderBy(apiKeys.createdAt);
  }

  /** This is the only time that the key itself is known. */
  async createKey(values: Pick<ApiKeyRow, "name" | "teamId" | "admin">): Promise<ApiKeyRow & { key: string }> {
    const key = newApiKey();
    const [row] = await this.db.insert(apiKeys).values({ ...values, hash: sha256(key) }).returning();
    return { ...row, key };
  }

  async deleteKey(id: string): Promise<void> {
    const deleted = await this.db.delete(apiKeys).where(eq(sql`${apiKeys.id}::text`, id)).returning();
    if (deleted.length === 0) throw notFound("The API key", id);
  }
}
