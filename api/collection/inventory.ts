import { eq, sql } from "drizzle-orm";
import type { Host } from "../../vmm/index.ts";
import type { Database } from "../db/database.ts";
import * as schema from "../db/schema/index.ts";
import { invalid, notFound } from "../errors.ts";
import { recordAdminAction } from "../events/recording.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";
import type { Quotas, RunningUse } from "../teams/quotas.ts";
import { DEFAULT_TEAM } from "../teams/teams.ts";
import { BUILT_IN_TEAM } from "../templates/names.ts";
import type { Volumes } from "../volumes/volumes.ts";
import { measureSnapshots, measureTeams, reportStorage, type StorageReport } from "./storage-use.ts";

/** Without a quota, what teams store is only for show. */
const MEASURE_INTERVAL_MS = { withQuota: 10_000, without: 120_000 };

export interface InventoryParts {
  db: Database;
  host: Host;
  sandboxes: Sandboxes;
  volumes: Volumes;
  quotas: Quotas;
  cluster: { isFirst: boolean };
  nodeId: string;
}

export interface TeamSummary {
  teamID: string;
  quotas: schema.TeamQuotas;
  use: RunningUse & Record<"storedBytes" | "pausedSandboxes" | "keys", number>;
}

/** What each team owns, across all subjects. */
export class Inventory {
  #measuredAtMs = Date.now();

  constructor(private readonly parts: InventoryParts) {}

  /** Call it every few seconds. */
  async measureSome(): Promise<void> {
    const { db, host, nodeId, quotas, cluster } = this.parts;
    await measureSnapshots(db, host, nodeId);
    const intervalMs = MEASURE_INTERVAL_MS[quotas.hasStorageLimits ? "withQuota" : "without"];
    if (!cluster.isFirst || Date.now() - this.#measuredAtMs < intervalMs) return;
    await measureTeams(db).finally(() => this.#measuredAtMs = Date.now());
  }

  async storage(): Promise<StorageReport> {
    const { db, host, nodeId, quotas } = this.parts;
    while (!await measureSnapshots(db, host, nodeId));
    await measureTeams(db);
    await quotas.refresh();
    return await reportStorage(db);
  }

  /** Without `only`, all that have anything. */
  async teams(only?: string): Promise<TeamSummary[]> {
    const everyTeam = sql`
      select ${DEFAULT_TEAM}::text union select team_id from api_keys union select team_id from sandboxes where state <> 'ended'
      union select team_id from templates where team_id <> ${BUILT_IN_TEAM} union select team_id from volumes where deleted_at is null
      union select team_id from secrets union select team_id from webhooks union select id from teams where quotas <> '{}'`;
    return await this.parts.db.execute(sql`
      select known.id as "teamID", coalesce(quotas, '{}') as quotas, (
        select json_build_object(
          'sandboxes', count(*) filter (where runs), 'pausedSandboxes', count(*) filter (where not runs),
          'vcpus', coalesce(sum(cpu_count) filter (where runs), 0), 'memoryMB', coalesce(sum(memory_mb) filter (where runs), 0),
          'storedBytes', coalesce(stored_bytes, 0), 'keys', (select count(*) from api_keys where team_id = known.id)
        ) from sandboxes, lateral (select state = 'running' or asleep_until is not null) flags(runs)
        where team_id = known.id and state <> 'ended'
      ) as use
      from (${
        only === undefined ? everyTeam : sql`select ${only}::text`
      }) known(id) left join teams using (id) order by 1`) as never;
  }

  /** Of one team, or without it of all. */
  async storedBytes(teamId?: string): Promise<number> {
    const { teams } = schema;
    const [{ bytes }] = await this.parts.db.select({
      bytes: sql`coalesce(sum(${teams.storedBytes}), 0)`.mapWith(Number),
    })
      .from(teams).where(teamId === undefined ? undefined : eq(teams.id, teamId));
    return bytes;
  }

  /** Safe to repeat. Its keys go first, so that nothing new is made meanwhile. */
  async deleteTeam(teamId: string): Promise<void> {
    const { db, sandboxes, volumes, quotas } = this.parts;
    if (teamId === DEFAULT_TEAM) {
      throw invalid(`The team ${DEFAULT_TEAM} has the server's own key, and cannot be deleted`);
    }
    if (!(await this.teams()).some(({ teamID }) => teamID === teamId)) throw notFound("The team", teamId);
    await db.delete(schema.apiKeys).where(eq(schema.apiKeys.teamId, teamId));
    await sandboxes.killAllOf(teamId);
    for (const { id } of (await volumes.list(teamId, {})).items) await volumes.delete(teamId, id);
    await db.transaction(async (tx) => {
      for (const table of [schema.templates, schema.buildCache, schema.secrets, schema.webhooks]) {
        await tx.delete(table).where(eq(table.teamId, teamId));
      }
      await tx.delete(schema.teams).where(eq(schema.teams.id, teamId));
      await recordAdminAction(tx, "team.deleted", { message: `Deleted the team ${teamId}`, team_id: teamId });
    });
    await quotas.refresh();
  }
}
