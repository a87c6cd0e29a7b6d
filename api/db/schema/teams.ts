import {
  bigint,
  boolean,
  doublePrecision,
  index,
  integer,
  jsonb,
  pgTable,
  primaryKey,
  text,
  uuid,
} from "drizzle-orm/pg-core";
import { apiKeys } from "./api-keys.ts";
import { instant } from "./columns.ts";

export interface TeamQuotas {
  sandboxes?: number;
  vcpus?: number;
  memoryMB?: number;
  storedBytes?: number;
  timeoutSeconds?: number;
  requestsPerSecond?: number;
}

/** A team needs no row: it has one once it has a quota, or has been measured. */
export const teams = pgTable("teams", {
  id: text().primaryKey(),
  quotas: jsonb().$type<TeamQuotas>().notNull().default({}),
  storedBytes: bigint({ mode: "number" }).notNull().default(0),
  /** How many requests the nodes have claimed in that second, in Unix time. */
  requestSecond: bigint({ mode: "number" }).notNull().default(0),
  requestCount: bigint({ mode: "number" }).notNull().default(0),
});

/** Each node adds its part. A row covers 5 seconds, or a day once it is a week old. */
export const teamUsage = pgTable("team_usage", {
  teamId: text().notNull(),
  at: instant().notNull(),
  isDay: boolean().notNull().default(false),
  peakSandboxes: integer().notNull(),
  starts: integer().notNull(),
  vcpuSeconds: doublePrecision().notNull(),
  gibSeconds: doublePrecision().notNull(),
}, (table) => [primaryKey({ columns: [table.teamId, table.isDay, table.at] })]);

/** A token that stands for a key, and goes with it. */
export const sessions = pgTable("sessions", {
  /** SHA-256. For the server's own key that key is hashed in too, so that changing it ends its sessions. */
  hash: text().primaryKey(),
  /** Null for the server's own key. */
  keyId: uuid().references(() => apiKeys.id, { onDelete: "cascade" }),
  /** It can only be exchanged for a session, once. */
  isLink: boolean().notNull(),
  expiresAt: instant().notNull(),
}, (table) => [index().on(table.keyId)]);

export type TeamRow = typeof teams.$inferSelect;
