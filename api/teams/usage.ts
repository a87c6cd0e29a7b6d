import { and, desc, eq, gte, lte, not, type SQL, sql, sum } from "drizzle-orm";
import type { Database } from "../db/database.ts";
import { type SandboxRow, teamUsage } from "../db/schema/index.ts";

export const USAGE_STEP_SECONDS = 5;
/** Each is the longest period that is shown in steps of so many seconds. */
const STEPS = [[3600, 5], [6 * 3600, 30], [12 * 3600, 60], [24 * 3600, 120], [6 * 86_400, 300], [Infinity, 900]];

export interface Period {
  start: Date;
  end: Date;
}

export interface UsagePoint {
  unixSeconds: number;
  peakSandboxes: number;
  startsPerSecond: number;
}

type Sums = Pick<typeof teamUsage.$inferSelect, "peakSandboxes" | "starts" | "vcpuSeconds" | "gibSeconds">;
type Metered = Pick<SandboxRow, "id" | "teamId" | "state" | "cpuCount" | "memoryMb">;

/** What each team's sandboxes have used. This node's part is added up in memory, and written every few seconds. */
export class TeamUsage {
  readonly #awake = new Map<string, { row: Metered; sinceMs: number }>();
  readonly #awakeCounts = new Map<string, number>();
  #unwritten = new Map<string, Sums>();

  constructor(private readonly db: Database) {}

  /** Call it after each change of a sandbox of this node. */
  note(row: Metered, { isStart }: { isStart: boolean }): void {
    const { id, teamId } = row;
    this.#accrue(id);
    const count = (this.#awakeCounts.get(teamId) ?? 0) - Number(this.#awake.delete(id))
      + Number(row.state === "running");
    if (row.state === "running") this.#awake.set(id, { row, sinceMs: performance.now() });
    this.#awakeCounts.set(teamId, count);
    this.#add(teamId, { peakSandboxes: count, starts: Number(isStart), vcpuSeconds: 0, gibSeconds: 0 });
  }

  /** `isHere` tells of sandboxes that another node has ended. */
  async flush(isHere: (id: string) => boolean): Promise<void> {
    for (const [id, { row }] of [...this.#awake]) {
      if (isHere(id)) this.#accrue(id);
      else this.note({ ...row, state: "ended" }, { isStart: false });
    }
    const written = this.#unwritten;
    if (written.size === 0) return;
    this.#unwritten = new Map();
    const at = new Date(Math.floor(Date.now() / 1000 / USAGE_STEP_SECONDS) * USAGE_STEP_SECONDS * 1000);
    const added = (name: string): SQL => sql.raw(`team_usage.${name} + excluded.${name}`);
    await this.db.insert(teamUsage).values([...written].sort().map(([teamId, sums]) => ({ teamId, at, ...sums })))
      .onConflictDoUpdate({
        target: [teamUsage.teamId, teamUsage.isDay, teamUsage.at],
        set: {
          peakSandboxes: added("peak_sandboxes"),
          starts: added("starts"),
          vcpuSeconds: added("vcpu_seconds"),
          gibSeconds: added("gib_seconds"),
        },
      }).catch((error) => {
        for (const [teamId, sums] of written) this.#add(teamId, sums);
        throw error;
      });
  }

  /** Replaces the rows of each day that is over a week old by one. */
  async sumUpOldDays(): Promise<void> {
    await this.db.execute(sql`
      with old as (
        delete from ${teamUsage} where not is_day and at < date_trunc('day', now() - interval '7 days', 'UTC') returning *
      )
      insert into ${teamUsage} (team_id, at, is_day, peak_sandboxes, starts, vcpu_seconds, gib_seconds)
      select team_id, date_trunc('day', at, 'UTC'), true, max(peak_sandboxes), sum(starts), sum(vcpu_seconds), sum(gib_seconds)
      from old group by 1, 2`);
  }

  async total(teamId: string, period: Period): Promise<Omit<Sums, "peakSandboxes">> {
    const total = (column: SQL): SQL<number> => sql`coalesce(${column}, 0)`.mapWith(Number);
    const { starts, vcpuSeconds, gibSeconds } = teamUsage;
    const sums = {
      starts: total(sum(starts)),
      vcpuSeconds: total(sum(vcpuSeconds)),
      gibSeconds: total(sum(gibSeconds)),
    };
    return (await this.db.select(sums).from(teamUsage).where(within(teamId, period)))[0];
  }

  series(teamId: string, period: Period): Promise<UsagePoint[]> {
    const [, step] = STEPS.find(([longest]) => period.end.getTime() - period.start.getTime() <= longest * 1000)!;
    return this.#points(teamId, period, step).orderBy(sql`1`);
  }

  async peak(teamId: string, period: Period, of: "peakSandboxes" | "startsPerSecond"): Promise<UsagePoint | undefined> {
    return (await this.#points(teamId, period, USAGE_STEP_SECONDS).orderBy((point) => desc(point[of])).limit(1))[0];
  }

  #points(teamId: string, period: Period, stepSeconds: number) {
    return this.db.select({
      unixSeconds: sql`floor(extract(epoch from ${teamUsage.at}) / ${stepSeconds}) * ${stepSeconds}`.mapWith(Number),
      peakSandboxes: sql`max(${teamUsage.peakSandboxes})`.mapWith(Number),
      startsPerSecond: sql`sum(${teamUsage.starts})::float8 / ${stepSeconds}`.mapWith(Number),
    }).from(teamUsage).where(and(within(teamId, period), not(teamUsage.isDay))).groupBy(sql`1`);
  }

  #accrue(id: string): void {
    const entry = this.#awake.get(id);
    if (!entry) return;
    const { row: { teamId, cpuCount, memoryMb }, sinceMs } = entry;
    const seconds = ((entry.sinceMs = performance.now()) - sinceMs) / 1000;
    const used = { vcpuSeconds: cpuCount * seconds, gibSeconds: memoryMb / 1024 * seconds };
    this.#add(teamId, { ...used, starts: 0, peakSandboxes: this.#awakeCounts.get(teamId)! });
  }

  #add(teamId: string, more: Sums): void {
    const sums = this.#unwritten.get(teamId);
    this.#unwritten.set(
      teamId,
      !sums ? more : {
        peakSandboxes: Math.max(sums.peakSandboxes, more.peakSandboxes),
        starts: sums.starts + more.starts,
        vcpuSeconds: sums.vcpuSeconds + more.vcpuSeconds,
        gibSeconds: sums.gibSeconds + more.gibSeconds,
      },
    );
  }
}

function within(teamId: string, { start, end }: Period): SQL | undefined {
  return and(eq(teamUsage.teamId, teamId), gte(teamUsage.at, start), lte(teamUsage.at, end));
}
