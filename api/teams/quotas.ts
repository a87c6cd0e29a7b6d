import { eq, ne, sql } from "drizzle-orm";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import type { Database } from "../db/database.ts";
import { prepared } from "../db/prepared.ts";
import { type TeamQuotas, type TeamRow, teams } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import { recordAdminAction } from "../events/recording.ts";

/** A node claims this part of a second's requests at a time, to spare the database. */
const CLAIMED_SHARE = 1 / 20;

const teamsWithQuotas = prepared((db) =>
  db.select().from(teams).where(ne(teams.quotas, {})).prepare("teamsWithQuotas")
);

export type RunningUse = Record<"sandboxes" | "vcpus" | "memoryMB", number>;

/** Each team's limits. They are kept in memory, so a team that has none costs a request nothing. */
export class Quotas {
  #byTeam = new Map<string, TeamRow>();
  /** What this node has left of each team's requests, until that time. */
  readonly #claims = new Map<string, { left: number; isLast: boolean; untilMs: number }>();
  readonly #claiming = new KeyedLock();

  constructor(private readonly db: Database) {}

  get hasStorageLimits(): boolean {
    return this.#byTeam.values().some(({ quotas }) => quotas.storedBytes !== undefined);
  }

  async refresh(): Promise<void> {
    const rows = await teamsWithQuotas(this.db).execute();
    this.#byTeam = new Map(rows.map((row) => [row.id, row]));
  }

  async set(teamId: string, quotas: TeamQuotas): Promise<void> {
    await this.db.transaction(async (tx) => {
      await tx.insert(teams).values({ id: teamId, quotas }).onConflictDoUpdate({ target: teams.id, set: { quotas } });
      await recordAdminAction(tx, "quotas.set", {
        message: `Set the quotas of the team ${teamId}`,
        team_id: teamId,
        quotas,
      });
    });
    await this.refresh();
  }

  limitsRunning(teamId: string): boolean {
    const { sandboxes, vcpus, memoryMB } = this.#of(teamId);
    return (sandboxes ?? vcpus ?? memoryMB) !== undefined;
  }

  /** Only what grows is checked, so a team that is beyond a lowered quota can still shrink. */
  checkRunning(teamId: string, use: RunningUse, more: RunningUse): void {
    for (const name of ["sandboxes", "vcpus", "memoryMB"] as const) {
      const limit = this.#of(teamId)[name] ?? Infinity;
      if (more[name] <= 0 || use[name] + more[name] <= limit) continue;
      throw exceeded(name, limit, `it uses ${use[name]}, and this needs ${more[name]} more`);
    }
  }

  checkTimeout(teamId: string, seconds: number): void {
    const limit = this.#of(teamId).timeoutSeconds ?? Infinity;
    if (seconds > limit) throw exceeded("timeoutSeconds", limit, `this asks for ${seconds}`, "invalid");
  }

  checkStorage(teamId: string): void {
    const [limit, use] = [this.#of(teamId).storedBytes ?? Infinity, this.#byTeam.get(teamId)?.storedBytes ?? 0];
    if (use > limit) throw exceeded("storedBytes", limit, `it stores ${use}`);
  }

  async countRequest(teamId: string): Promise<void> {
    const limit = this.#of(teamId).requestsPerSecond;
    if (limit === undefined) return;
    await this.#claiming.run(teamId, async () => {
      let claim = this.#claims.get(teamId);
      if (!claim || claim.untilMs <= Date.now() || (claim.left <= 0 && !claim.isLast)) {
        this.#claims.set(teamId, claim = await this.#claim(teamId, limit));
      }
      if (claim.left-- <= 0) throw exceeded("requestsPerSecond", limit, `it has made ${limit} in this second`);
    });
  }

  async #claim(teamId: string, limit: number): Promise<{ left: number; isLast: boolean; untilMs: number }> {
    const wanted = Math.max(1, Math.ceil(limit * CLAIMED_SHARE));
    const nowSeconds = sql`extract(epoch from now())`;
    const second = sql`floor(${nowSeconds})`;
    const [{ count = 0, leftMs = 0 } = {}] = await this.db.update(teams).set({
      requestCount:
        sql`${wanted} + case when ${teams.requestSecond} >= ${second} then ${teams.requestCount} else 0 end`,
      requestSecond: sql`greatest(${teams.requestSecond}, ${second})`,
    }).where(eq(teams.id, teamId))
      .returning({ count: teams.requestCount, leftMs: sql`1000 * (1 + ${second} - ${nowSeconds})`.mapWith(Number) });
    return { left: Math.min(wanted, limit - count + wanted), isLast: count >= limit, untilMs: Date.now() + leftMs };
  }

  #of(teamId: string): TeamQuotas {
    return this.#byTeam.get(teamId)?.quotas ?? {};
  }
}

function exceeded(name: keyof TeamQuotas, limit: number, use: string, code: "busy" | "invalid" = "busy"): ApiError {
  const options = { errorCode: "quota_exceeded", retry: name === "requestsPerSecond" };
  return new ApiError(code, `The team's quota ${name} is ${limit}: ${use}`, options);
}
