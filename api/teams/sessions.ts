import { and, eq, gt, inArray, lte, type SQL, sql } from "drizzle-orm";
import { sha256 } from "../../vmm/sys/bytes.ts";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import type { Database } from "../db/database.ts";
import { type ApiKeyRow, apiKeys, sessions } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";

const [SESSION_PREFIX, LINK_PREFIX] = ["brood_session_", "brood_link_"];
const LIFE_MS = { session: 7 * 86_400_000, link: 300_000 };

export interface Session {
  token: string;
  expiresAt: Date;
}

export function isSessionToken(text: string): boolean {
  return text.startsWith(SESSION_PREFIX);
}

export function isLinkToken(text: string): boolean {
  return text.startsWith(LINK_PREFIX);
}

/** Tokens that stand for a key, so that a browser need not keep the key itself. */
export class Sessions {
  constructor(private readonly db: Database, private readonly rootKey: string) {}

  /** `keyId` is null for the server's own key. */
  async open(keyId: string | null, { isLink }: { isLink: boolean }): Promise<Session> {
    const token = (isLink ? LINK_PREFIX : SESSION_PREFIX) + randomSecret();
    const expiresAt = new Date(Date.now() + LIFE_MS[isLink ? "link" : "session"]);
    await this.db.delete(sessions).where(lte(sessions.expiresAt, sql`now()`));
    await this.db.insert(sessions).values({ hash: this.#hashesOf(token)[keyId ? 0 : 1], keyId, isLink, expiresAt });
    return { token, expiresAt };
  }

  async redeem(link: string): Promise<Session> {
    const [row] = await this.db.delete(sessions).where(this.#matches(link)).returning();
    if (!row) throw new ApiError("unauthenticated", "The link has been used, or has expired");
    return await this.open(row.keyId, { isLink: false });
  }

  async keyOf(token: string): Promise<ApiKeyRow | null> {
    const [found] = await this.db.select({ key: apiKeys, hash: sessions.hash }).from(sessions)
      .leftJoin(apiKeys, eq(apiKeys.id, sessions.keyId)).where(this.#matches(token));
    if (!found) throw new ApiError("unauthenticated", "The session has ended, or its key was revoked");
    return found.key;
  }

  async close(token: string): Promise<void> {
    await this.db.delete(sessions).where(this.#matches(token));
  }

  #matches(token: string): SQL | undefined {
    return and(inArray(sessions.hash, this.#hashesOf(token)), gt(sessions.expiresAt, sql`now()`));
  }

  /** As a stored key's token, and as one of the server's own key. No header can hold the NUL. */
  #hashesOf(token: string): [string, string] {
    return [sha256(token), sha256(`${token}\0${this.rootKey}`)];
  }
}
