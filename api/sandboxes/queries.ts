import { and, asc, count, desc, eq, gte, inArray, like, max, or, type SQL, sql, sum } from "drizzle-orm";
import type { Database } from "../db/database.ts";
import { sandboxes, type SandboxRow, snapshots } from "../db/schema/index.ts";
import { invalid } from "../errors.ts";
import { type Page, Pager, type PageRequest } from "../paging.ts";
import { parseRef } from "../templates/names.ts";

const MAX_ENDED_LISTED = 100;

export interface SandboxFilter {
  /** Empty means both. */
  state?: ("running" | "paused")[];
  metadata?: string;
  startedAfter?: string;
  template?: string;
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
    return this.db.$count(sandboxes, matching(teamId, { ...filter, state: ["running"] }));
  }

  async countHereByState(): Promise<Record<string, number>> {
    const counts = await this.db.select({ state: sandboxes.state, count: count() }).from(sandboxes)
      .where(eq(sandboxes.nodeId, this.nodeId)).groupBy(sandboxes.state);
    return Object.fromEntries(counts.map((row) => [row.state, row.count]));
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

function matching(teamId: string, { state, metadata, startedAfter, template }: SandboxFilter): SQL | undefined {
  const name = template && parseRef(template).name;
  return and(
    eq(sandboxes.teamId, teamId),
    inArray(sandboxes.state, state?.length ? state : ["running", "paused"]),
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
