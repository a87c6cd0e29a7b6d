import { and, asc, count, desc, eq, gte, inArray, like, max, or, type SQL, sql, sum } from "drizzle-orm";
import type { Database } from "../db/database.ts";
import { type EndReason, sandboxes, type SandboxRow, snapshots } from "../db/schema/index.ts";
import { invalid } from "../errors.ts";
import { type Page, Pager, type PageRequest } from "../paging.ts";
import { ALL_TEAMS } from "../teams/teams.ts";
import { parseRef } from "../templates/names.ts";
import { IN_STATE } from "./states.ts";

const MAX_ENDED_LISTED = 100;

export interface SandboxFilter {
  /** Empty means running and paused, or with a `reason` ended. */
  state?: SandboxRow["state"][];
  reason?: EndReason[];
  metadata?: string;
  startedAfter?: string;
  template?: string;
  parentSandboxID?: string;
  search?: string;
}

/** Of one team's sandboxes, or of all. */
export interface Census {
  running: number;
  asleep: number;
  paused: number;
  /** Of those that are awake. */
  vcpus: number;
  memoryMB: number;
  endings: Record<string, number>;
}

export interface Listed {
  row: SandboxRow;
  /** When the object store had all of its snapshot. */
  uploadedAt: Date | null;
}

/** Questions about many sandboxes. They take no lock, and any node can answer them. */
export class SandboxQueries {
  constructor(private readonly db: Database, private readonly nodeId: string) {}

  all(teamId: string, filter: SandboxFilter): Promise<Listed[]> {
    return this.#select(matching(teamId, filter), [asc(sandboxes.startedAt)]);
  }

  async page(teamId: string, query: SandboxFilter & PageRequest): Promise<Page<Listed>> {
    const pager = new Pager(query, sandboxes.startedAt, sandboxes.id);
    const found = await this.#select(and(matching(teamId, query), pager.where), pager.orderBy, pager.limit);
    return pager.page(found, ({ row }) => [row.startedAt, row.id]);
  }

  /** The latest first. `idPrefix` holds no wildcard. */
  lastEnded(teamId: string, idPrefix = ""): Promise<SandboxRow[]> {
    return this.db.select().from(sandboxes)
      .where(and(eq(sandboxes.teamId, teamId), eq(sandboxes.state, "ended"), like(sandboxes.id, `${idPrefix}%`)))
      .orderBy(desc(sandboxes.endAt)).limit(MAX_ENDED_LISTED);
  }

  countRunning(teamId: string, filter: SandboxFilter): Promise<number> {
    return this.db.$count(sandboxes, matching(teamId, { ...filter, state: ["running"], reason: [] }));
  }

  async countHereByState(): Promise<Record<string, number>> {
    const counts = await this.db.select({ state: sandboxes.state, count: count() }).from(sandboxes)
      .where(eq(sandboxes.nodeId, this.nodeId)).groupBy(sandboxes.state);
    return Object.fromEntries(counts.map((row) => [row.state, row.count]));
  }

  async census(teamId: string): Promise<Census> {
    const { state, endReason, asleepUntil, cpuCount, memoryMb, endAt } = sandboxes;
    const kind = sql<
      string
    >`case when ${state} = 'paused' and ${asleepUntil} is not null then 'asleep' else coalesce(${endReason}, ${state}) end`;
    const sums = { count: count(), vcpus: sum(cpuCount).mapWith(Number), memoryMB: sum(memoryMb).mapWith(Number) };
    const groups = await this.db.select({ kind, ...sums }).from(sandboxes)
      .where(and(ownedBy(teamId), sql`(${state} <> 'ended' or ${endAt} > now() - interval '1 day')`)).groupBy(sql`1`);
    const { running = 0, asleep = 0, paused = 0, ...endings } = Object.fromEntries(
      groups.map(({ kind, count }) => [kind, count]),
    );
    const { vcpus = 0, memoryMB = 0 } = groups.find(({ kind }) => kind === "running") ?? {};
    return { running, asleep, paused, vcpus, memoryMB, endings };
  }

  /** What the paused sandboxes of each node would take if they ran. */
  pausedByNode(): Promise<{ nodeId: string; count: number; vcpus: number; memoryMiB: number }[]> {
    const { nodeId, cpuCount, memoryMb, state } = sandboxes;
    const sums = { count: count(), vcpus: sum(cpuCount).mapWith(Number), memoryMiB: sum(memoryMb).mapWith(Number) };
    return this.db.select({ nodeId, ...sums }).from(sandboxes).where(eq(state, "paused")).groupBy(nodeId);
  }

  /** Those among `ids` that are the team's and running, on any node. */
  runningAmong(teamId: string, ids: string[]): Promise<Pick<SandboxRow, "id" | "nodeId">[]> {
    return this.db.select({ id: sandboxes.id, nodeId: sandboxes.nodeId }).from(sandboxes)
      .where(and(matching(teamId, { state: ["running"] }), inArray(sandboxes.id, ids)));
  }

  /** The templates that were in use on this node, the most recent first. */
  recentTemplates(limit: number): Promise<Pick<SandboxRow, "templateId" | "teamId">[]> {
    return this.db.select({ templateId: sandboxes.templateId, teamId: sandboxes.teamId }).from(sandboxes)
      .where(eq(sandboxes.nodeId, this.nodeId)).groupBy(sandboxes.templateId, sandboxes.teamId)
      .orderBy(desc(max(sandboxes.startedAt))).limit(limit);
  }

  #select(where: SQL | undefined, orderBy: SQL[], limit?: number): Promise<Listed[]> {
    const query = this.db.select({ row: sandboxes, uploadedAt: snapshots.uploadedAt }).from(sandboxes)
      .leftJoin(snapshots, eq(snapshots.id, sandboxes.snapshotId)).where(where).orderBy(...orderBy);
    return limit === undefined ? query : query.limit(limit);
  }
}

function ownedBy(teamId: string): SQL | undefined {
  return teamId === ALL_TEAMS ? undefined : eq(sandboxes.teamId, teamId);
}

function matching(teamId: string, filter: SandboxFilter): SQL | undefined {
  const { state = [], reason = [], metadata, startedAfter, template, parentSandboxID, search } = filter;
  const name = template && parseRef(template).name;
  const states = state.length > 0 ? state : reason.length > 0 ? ["ended" as const] : ["running", "paused"] as const;
  const text = sql`concat_ws(' ', ${sandboxes.id}, ${sandboxes.alias}, ${sandboxes.metadata})`;
  return and(
    ownedBy(teamId),
    or(...states.map((each) => IN_STATE[each])),
    reason.length > 0 ? inArray(sandboxes.endReason, reason) : undefined,
    parentSandboxID ? and(eq(sandboxes.sourceId, parentSandboxID), eq(sandboxes.parentId, parentSandboxID)) : undefined,
    search ? sql`strpos(lower(${text}), lower(${search})) > 0` : undefined,
    metadata ? sql`${sandboxes.metadata} @> ${JSON.stringify(parseMetadataFilter(metadata))}::jsonb` : undefined,
    startedAfter ? gte(sandboxes.startedAt, new Date(startedAfter)) : undefined,
    name ? or(eq(sandboxes.templateId, name), eq(sandboxes.alias, name)) : undefined,
  );
}

/** The SDKs percent-encode each key and value, and then the whole `k=v&k=v` once more as a form. */
function parseMetadataFilter(text: string): Record<string, string> {
  try {
    const pairs = [...new URLSearchParams(text)].map((pair) => pair.map(decodeURIComponent));
    if (!pairs.flat().some((part) => part.includes("\0"))) return Object.fromEntries(pairs);
  } catch { /* Refused below. */ }
  throw invalid("The metadata filter must be key=value pairs joined by &, each side percent-encoded");
}
