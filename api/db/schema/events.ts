import { isNotNull, isNull, sql } from "drizzle-orm";
import {
  bigint,
  bigserial,
  boolean,
  index,
  jsonb,
  pgSequence,
  pgTable,
  primaryKey,
  text,
  uuid,
} from "drizzle-orm/pg-core";
import { instant } from "./columns.ts";
import type { EndReason } from "./sandboxes.ts";

export type SandboxChange =
  | "created"
  | "paused"
  | "resumed"
  | "slept"
  | "woke"
  | "snapshot_taken"
  | "rolled_back"
  | "reverted"
  | "updated"
  | "moved"
  | "ended";

/** A sandbox as it was just after an event. */
export interface SandboxFacts {
  templateId: string;
  buildId: string | null;
  parentId: string | null;
  machineId: string;
  metadata: Record<string, string>;
  runStartedAt: string;
  cpuCount: number;
  memoryMb: number;
  endReason: EndReason | null;
}

/** In the API's own spelling, since it is passed on as it is. */
export interface EventData {
  message: string;
  [field: string]: unknown;
}

/** Gives `position` its values, which never repeat even after all events have expired. */
export const eventPositions = pgSequence("event_positions");

export const events = pgTable("events", {
  /** In the order of writing, which among sandboxes is not that of the commits. */
  serial: bigserial({ mode: "number" }).primaryKey(),
  /** In the order of the stream. It is given soon after the commit, so a reader never passes one that is yet to come. */
  position: bigint({ mode: "number" }),
  id: uuid().notNull().defaultRandom(),
  at: instant().notNull().default(sql`clock_timestamp()`),
  /** A `SandboxChange`, or an admin's action. */
  type: text().notNull(),
  data: jsonb().$type<EventData>().notNull(),
  /** These three are null for an admin's action. Not a foreign key: events outlive their sandbox. */
  teamId: text(),
  sandboxId: text(),
  sandbox: jsonb().$type<SandboxFacts>(),
}, (table) => [
  index().on(table.position).where(isNotNull(table.position)),
  index("events_unplaced_index").on(table.serial).where(isNull(table.position)),
  index().on(table.teamId, table.serial),
  index().on(table.sandboxId),
  index().on(table.at),
]);

export const webhooks = pgTable("webhooks", {
  id: text().primaryKey(),
  teamId: text().notNull(),
  name: text().notNull(),
  url: text().notNull(),
  /** The API's names of the types that it wants. */
  events: text().array().notNull(),
  signatureSecret: text().notNull(),
  enabled: boolean().notNull().default(true),
  createdAt: instant().notNull().defaultNow(),
}, (table) => [index().on(table.teamId)]);

export interface DeliveryAttempt {
  id: string;
  status: "success" | "failed";
  timestamp: string;
  durationMs: number;
  requestUrl: string;
  responseHttpStatusCode?: number;
  responseBody?: string;
  errorClass?: "http_error" | "dns_error" | "timeout" | "transport_error" | "request_error";
  errorMessage?: string;
}

/** One event on its way to one webhook. */
export const deliveries = pgTable("deliveries", {
  webhookId: text().notNull().references(() => webhooks.id, { onDelete: "cascade" }),
  eventSerial: bigint({ mode: "number" }).notNull().references(() => events.serial, { onDelete: "cascade" }),
  attempts: jsonb().$type<DeliveryAttempt[]>().notNull().default([]),
  /** Null once it has arrived or been given up. A node moves it on as it begins an attempt. */
  dueAt: instant().defaultNow(),
}, (table) => [
  primaryKey({ columns: [table.webhookId, table.eventSerial] }),
  index().on(table.eventSerial),
  index().on(table.webhookId, table.dueAt).where(isNotNull(table.dueAt)),
]);

export type EventRow = typeof events.$inferSelect;
export type WebhookRow = typeof webhooks.$inferSelect;
export type DeliveryRow = typeof deliveries.$inferSelect;
