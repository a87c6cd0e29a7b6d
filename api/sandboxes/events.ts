import type { EndReason, SandboxRow } from "../db/schema/index.ts";

/** A change in a sandbox's life. Its message goes into the sandbox's log, in the commit that makes the change. */
export interface SandboxEvent {
  type:
    | "created"
    | "paused"
    | "resumed"
    | "snapshot_taken"
    | "rolled_back"
    | "reverted"
    | "updated"
    | "moved"
    | "ended";
  message: string;
  warnings?: string[];
}

/** Emitted once the change is committed. */
export interface SandboxEvents {
  change: [event: SandboxEvent, row: SandboxRow];
}

export function endedEvent(reason: EndReason, detail?: string): SandboxEvent {
  return { type: "ended", message: `Ended: ${reason}${detail ? ` (${detail})` : ""}` };
}
