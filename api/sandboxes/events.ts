import { currentTrace } from "../../vmm/sys/trace.ts";
import type { EndReason, SandboxChange, SandboxRow } from "../db/schema/index.ts";

/** A change in a sandbox's life. The commit that makes it also writes it, as an event and into the sandbox's log. */
export interface SandboxEvent {
  type: SandboxChange;
  message: string;
  warnings?: string[];
  /** Further fields of the event, in the API's spelling. */
  data?: Record<string, unknown>;
  /** Too frequent for the sandbox's log, which is short. */
  isMinor?: boolean;
}

/** Emitted once the change is committed. */
export interface SandboxEvents {
  change: [event: SandboxEvent, row: SandboxRow];
}

export function endedEvent(reason: EndReason, detail?: string): SandboxEvent {
  return { type: "ended", message: `Ended: ${reason}${detail ? ` (${detail})` : ""}` };
}

/** Where the time of the start that is under way has gone so far. */
export function startPhases(): SandboxEvent["data"] {
  const phases = [...currentTrace()?.phasesMs ?? []].map(([phase, ms]) => [phase, Math.round(ms * 100) / 100]);
  return phases.length > 0 ? { phases_ms: Object.fromEntries(phases) } : {};
}
