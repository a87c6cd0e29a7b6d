import { and, eq, gte, inArray, or, type SQL, sql } from "drizzle-orm";
import type { Database } from "../db/database.ts";
import { sandboxes, type SandboxRow, snapshots } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import type { Pager } from "../paging.ts";
import { parseRef } from "../templates/names.ts";

export interface SandboxFilter {
  /** Empty means both. */
  state?: ("running" | "paused")[];
  metadata?: string;
  startedAfter?: string;
  template?: string;
}

export interface Listed {
  row: SandboxRow;
  uploadedAt: Date | null;
}

export function listSandboxes(db: Database, teamId: string, filter: SandboxFilter, pager?: Pager): Promise<Listed[]> {
  const query = db.select({ row: sandboxes, uploadedAt: snapshots.uploadedAt }).from(sandboxes)
    .leftJoin(snapshots, eq(snapshots.id, sandboxes.snapshotId))
    .where(and(matching(teamId, filter), pager?.where)).$dynamic();
  return pager ? query.orderBy(...pager.orderBy).limit(pager.limit) : query.orderBy(sandboxes.startedAt);
}

export function matching(teamId: string, { state, metadata, startedAfter, template }: SandboxFilter): SQL | undefined {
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
export function parseMetadataFilter(text: string): Record<string, string> {
  try {
    const pairs = [...new URLSearchParams(text)].map((pair) => pair.map(decodeURIComponent));
    if (!pairs.flat().some((part) => part.includes("\0"))) return Object.fromEntries(pairs);
  } catch { /* Refused below. */ }
  throw new ApiError(400, "The metadata filter must be key=value pairs joined by &, each side percent-encoded");
}
