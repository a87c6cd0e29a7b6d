import { isNotNull, sql } from "drizzle-orm";
import { bigint, boolean, index, integer, jsonb, pgTable, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import type { Ending, SocksProxy, UsageSample } from "../../../vmm/index.ts";
import { envdVersion, instant } from "./columns.ts";
import { snapshots } from "./snapshots.ts";
import type { VolumeMount } from "./volumes.ts";

export type EndReason = "killed" | "timed_out" | "expired" | Ending["reason"];

/** As the client gave it. */
export interface SandboxNetwork {
  allowInternetAccess?: boolean;
  allowOut?: string[];
  denyOut?: string[];
  allowPublicTraffic?: boolean;
  maskRequestHost?: string;
  httpsPorts?: number[];
  exposeLocalhostPorts?: boolean;
  rules?: Record<string, { transform?: { headers?: Record<string, string> } }[]>;
  egressProxy?: SocksProxy;
  dnsServers?: string[];
  /** Of its identity tokens, by name. */
  audiences?: Record<string, string>;
}

export interface SandboxLogLine {
  unixTimeMs: number;
  message: string;
}

/** There are no in-between states: each transition does its work on the host, then commits once. */
export const sandboxes = pgTable("sandboxes", {
  id: text().primaryKey(),
  teamId: text().notNull(),
  nodeId: text().notNull(),
  state: text().$type<"running" | "paused" | "ended">().notNull(),
  /** Its VM, or the last that it had. */
  machineId: text().notNull(),
  /** While paused, its state. While running, what it was restored from. */
  snapshotId: text().references(() => snapshots.id),
  pauseMode: text().$type<"full" | "filesystem">(),
  /** Set if `snapshotId` is its own state, from a pause or a rollback: when that was taken. */
  savedAt: instant(),
  /** When it lost its VM and went back to that state, if it has not been paused since. */
  revertedAt: instant(),
  /** For one that ended unasked, the template that keeps that state for as long as this row lasts. */
  lastStateId: text(),
  envdVersion: envdVersion(),
  /** Not a foreign key: a sandbox outlives its template, and its parent. */
  templateId: text().notNull(),
  alias: text(),
  parentId: text(),
  /** Its parent, or the sandbox of its team whose snapshot it was created from. */
  sourceId: text(),
  buildId: uuid(),
  cpuCount: integer().notNull(),
  memoryMb: integer().notNull(),
  /** Set if its VM has more hardware than it uses. */
  maxCpuCount: integer(),
  maxMemoryMb: integer(),
  diskSizeMb: integer().notNull(),
  metadata: jsonb().$type<Record<string, string>>().notNull(),
  network: jsonb().$type<SandboxNetwork>().notNull(),
  volumeMounts: jsonb().$type<VolumeMount[]>().notNull().default([]),
  /** For the operator's extension. */
  extensionParams: jsonb().$type<Record<string, unknown>>(),
  accessToken: text(),
  trafficAccessToken: text(),
  onTimeout: text().$type<"kill" | "pause" | "pause-disk">().notNull(),
  autoResume: boolean().notNull(),
  /** The lifetime that it was created with, which traffic renews when it wakes it. */
  timeoutSeconds: integer().notNull(),
  idleTimeoutSeconds: integer(),
  /** Set while it is paused only because it was idle. It then counts as running, and this is its deadline. */
  asleepUntil: instant(),
  /** How long it is kept while paused: from the pause, or from `retentionSetAt` if that is later. */
  retentionSeconds: bigint({ mode: "number" }),
  retentionSetAt: instant(),
  startedAt: instant().notNull(),
  resumedAt: instant(),
  /** The deadline while it runs. Otherwise, when it stopped. */
  endAt: instant().notNull(),
  endReason: text().$type<EndReason>(),
  endDetail: text(),
  events: jsonb().$type<SandboxLogLine[]>().notNull(),
  idempotencyKey: text(),
  requestHash: text(),
}, (table) => [
  index().on(table.nodeId, table.state, table.endAt),
  index().on(table.teamId, table.state, table.startedAt),
  index("sandboxes_sleeping_index").on(table.endAt).where(sql`${table.state} = 'paused' and ${table.autoResume}`),
  index().on(table.asleepUntil).where(isNotNull(table.asleepUntil)),
  index("sandboxes_retained_index").on(table.endAt).where(
    sql`${table.state} = 'paused' and ${table.retentionSeconds} is not null`,
  ),
  index().on(table.sourceId).where(isNotNull(table.sourceId)),
  index().on(table.snapshotId),
  index().on(table.templateId),
  uniqueIndex().on(table.teamId, table.idempotencyKey).where(isNotNull(table.idempotencyKey)),
]);

/** What a sandbox's earlier VMs used. Its present one keeps its samples in memory. */
export const sandboxUsage = pgTable("sandbox_usage", {
  sandboxId: text().primaryKey().references(() => sandboxes.id, { onDelete: "cascade" }),
  samples: jsonb().$type<UsageSample[]>().notNull(),
});

export type SandboxRow = typeof sandboxes.$inferSelect;
