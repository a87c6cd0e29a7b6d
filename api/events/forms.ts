/** A sandbox's event in the two forms that E2B has: listed, and delivered to a webhook. */
import type { EndReason, EventData, EventRow, SandboxChange } from "../db/schema/index.ts";

/** E2B's type for each change. Sleep is an update, since the sandbox counts as running throughout. */
export const EVENT_TYPES = {
  created: "sandbox.lifecycle.created",
  paused: "sandbox.lifecycle.paused",
  reverted: "sandbox.lifecycle.paused",
  resumed: "sandbox.lifecycle.resumed",
  snapshot_taken: "sandbox.lifecycle.checkpointed",
  ended: "sandbox.lifecycle.killed",
  updated: "sandbox.lifecycle.updated",
  slept: "sandbox.lifecycle.updated",
  woke: "sandbox.lifecycle.updated",
  rolled_back: "sandbox.lifecycle.updated",
  moved: "sandbox.lifecycle.updated",
} as const satisfies Record<SandboxChange, string>;

export type EventType = typeof EVENT_TYPES[SandboxChange];

const KILL_REASONS: Partial<Record<EndReason, string>> = {
  killed: "request",
  timed_out: "timeout",
  expired: "timeout",
};

export interface ListedEvent {
  id: string;
  version: "v2";
  type: EventType;
  timestamp: string;
  eventData: EventData & { change: SandboxChange; sandbox_metadata: Record<string, string> };
  sandboxId: string;
  sandboxExecutionId: string;
  sandboxTemplateId: string;
  sandboxBuildId: string;
  sandboxTeamId: string;
}

export function changesOf(types: readonly string[]): string[] {
  return Object.entries(EVENT_TYPES).filter(([, type]) => types.includes(type)).map(([change]) => change);
}

export function listedForm(row: EventRow): ListedEvent {
  const change = row.type as SandboxChange;
  const { metadata, parentId, endReason, runStartedAt, cpuCount, memoryMb, machineId, templateId, buildId } = row
    .sandbox!;
  const execution = {
    started_at: new Date(runStartedAt).toISOString(),
    vcpu_count: cpuCount,
    memory_mb: memoryMb,
    execution_time: Math.max(0, row.at.getTime() - Date.parse(runStartedAt)),
  };
  return {
    id: row.id,
    version: "v2",
    type: EVENT_TYPES[change],
    timestamp: row.at.toISOString(),
    eventData: {
      ...row.data,
      change,
      sandbox_metadata: metadata,
      parent_sandbox_id: parentId ?? undefined,
      ...["paused", "reverted", "ended"].includes(change) && { execution },
      ...endReason && { end_reason: endReason, kill_reason: KILL_REASONS[endReason] ?? "unknown" },
    },
    sandboxId: row.sandboxId!,
    sandboxExecutionId: machineId,
    sandboxTemplateId: templateId,
    sandboxBuildId: buildId ?? "",
    sandboxTeamId: row.teamId!,
  };
}

/** The same as JSON, with its names in snake case. */
export function deliveredForm(row: EventRow): string {
  const event = listedForm(row);
  const fields = Object.entries(event).map(([name, value]) => [name.replace(/[A-Z]/g, "_$&").toLowerCase(), value]);
  const [, event_category, event_label] = event.type.split(".");
  return JSON.stringify({ ...Object.fromEntries(fields), event_category, event_label });
}
