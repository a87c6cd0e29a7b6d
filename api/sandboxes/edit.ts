/** Changes that are only in a sandbox's row. */
import type { SandboxRow } from "../db/schema/index.ts";
import type { Context } from "./context.ts";
import { checkMetadata } from "./request.ts";

/** Null removes a key. */
export function patchMetadata(
  { rows }: Context,
  row: SandboxRow,
  patch: Record<string, string | null>,
): Promise<SandboxRow> {
  const entries = Object.entries({ ...row.metadata, ...patch }).flatMap(([key, value]) =>
    value === null ? [] : [[key, value]]
  );
  const metadata = Object.fromEntries(entries);
  checkMetadata(metadata);
  return rows.commit(row, { metadata }, { type: "updated", message: "Metadata changed", isMinor: true });
}

export function setRetention({ rows }: Context, row: SandboxRow, retentionSeconds: number | null): Promise<SandboxRow> {
  const message = `Kept ${retentionSeconds === null ? "for ever" : `for ${retentionSeconds} s`} while paused`;
  return rows.commit(row, { retentionSeconds, retentionSetAt: new Date() }, { type: "updated", message });
}
