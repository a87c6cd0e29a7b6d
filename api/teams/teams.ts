import { eq, sql } from "drizzle-orm";
import type { Logger } from "pino";
import { isSameSecret } from "../../vmm/index.ts";
import { sha256 } from "../../vmm/sys/bytes.ts";
import { runAllPeriodically } from "../../vmm/sys/periodic.ts";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import type { Database } from "../db/database.ts";
import { prepared } from "../db/prepared.ts";
import { type ApiKeyRow, apiKeys, type EventData } from "../db/schema/index.ts";
import { ApiError, notFound } from "../errors.ts";
import { recordAdminAction } from "../events/recording.ts";
import { Quotas } from "./quotas.ts";
import { isSessionToken, Sessions } from "./sessions.ts";
import { TeamUsage, USAGE_STEP_SECONDS } from "./usage.ts";

export const DEFAULT_TEAM = "default";
/** In place of a team, for an admin's lists. No team can have this name. */
export const ALL_TEAMS = "*";

export interface Caller {
  teamId: string;
  /** May manage keys, teams and nodes. It sees another team's sandboxes and templates only when it asks to. */
  admin: boolean;
  /** Absent for the server's own key. */
  keyId?: string;
  /** Absent when a node calls on its own account. */
  keyName?: string;
}

const ROOT: Caller = { teamId: DEFAULT_TEAM, admin: true, keyName: "root" };

const keyByHash = prepared((db) =>
  db.select().from(apiKeys).where(eq(apiKeys.hash, sql.placeholder("hash"))).prepare("keyByHash")
);

/** In the form that older SDKs insist on. */
export function newApiKey(): string {
  return `e2b_${randomSecret()}`;
}

/** Who may call, and for which team. A team is no more than the name that its keys share. */
export class Teams {
  readonly quotas: Quotas;
  readonly usage: TeamUsage;
  readonly sessions: Sessions;

  /** `rootKey` is the operator's: an admin of the default team, which works without the database. */
  constructor(private readonly db: Database, private readonly rootKey: string) {
    this.quotas = new Quotas(db);
    this.usage = new TeamUsage(db);
    this.sessions = new Sessions(db, rootKey);
  }

  /** Only hashes are compared, so the database's index leaks no key through its timing. */
  async authenticate(key: string | undefined): Promise<Caller> {
    if (!key) {
      throw new ApiError("unauthenticated", "No API key: send it in the X-API-Key header (E2B_API_KEY for the SDKs)");
    }
    const hash = sha256(key);
    if (isSameSecret(hash, sha256(this.rootKey))) return ROOT;
    if (isSessionToken(key)) return callerOf(await this.sessions.keyOf(key));
    const [row] = await keyByHash(this.db).execute({ hash });
    if (!row) throw new ApiError("unauthenticated", "The API key is not valid on this server");
    return callerOf(row);
  }

  isKey(key: string): Promise<boolean> {
    return this.authenticate(key).then(
      () => true,
      (error) => error instanceof ApiError ? false : Promise.reject(error),
    );
  }

  /** `isHere` says whether a sandbox is awake on this node. */
  startTasks(log: Logger, isHere: (sandboxId: string) => boolean): AsyncDisposable {
    const tasks = new AsyncDisposableStack();
    tasks.defer(() => this.usage.flush(isHere).catch(() => {}));
    tasks.use(runAllPeriodically(log, [
      ["read the quotas", 2000, () => this.quotas.refresh()],
      ["record teams' usage", USAGE_STEP_SECONDS * 1000, () => this.usage.flush(isHere)],
      ["sum up old usage", 3_600_000, () => this.usage.sumUpOldDays()],
    ]));
    return tasks;
  }

  listKeys(): Promise<ApiKeyRow[]> {
    return this.db.select().from(apiKeys).orderBy(apiKeys.createdAt);
  }

  /** This is the only time that the key itself is known. */
  createKey(values: Pick<ApiKeyRow, "name" | "teamId" | "admin">): Promise<ApiKeyRow & { key: string }> {
    const key = newApiKey();
    return this.db.transaction(async (tx) => {
      const [row] = await tx.insert(apiKeys).values({ ...values, hash: sha256(key) }).returning();
      await recordAdminAction(tx, "key.created", describeKey("Created", row));
      return { ...row, key };
    });
  }

  deleteKey(id: string): Promise<void> {
    return this.db.transaction(async (tx) => {
      const [row] = await tx.delete(apiKeys).where(eq(sql`${apiKeys.id}::text`, id)).returning();
      if (!row) throw notFound("The API key", id);
      await recordAdminAction(tx, "key.revoked", describeKey("Revoked", row));
    });
  }
}

/** Null stands for the server's own key. */
function callerOf(key: ApiKeyRow | null): Caller {
  return key ? { teamId: key.teamId, admin: key.admin, keyId: key.id, keyName: key.name } : ROOT;
}

function describeKey(verb: string, { id, name, teamId, admin }: ApiKeyRow): EventData {
  const message = `${verb} the ${admin ? "admin " : ""}key ${JSON.stringify(name)} of the team ${teamId}`;
  return { message, team_id: teamId, subject_key_id: id };
}
