import { index, integer, jsonb, pgTable, primaryKey, text, uuid } from "drizzle-orm/pg-core";
import { instant } from "./columns.ts";
import { snapshots } from "./snapshots.ts";
import { builds, templates } from "./templates.ts";

/** What a template runs before its snapshot is taken. Templates built from it inherit this. */
export interface Startup {
  command?: string;
  readyCommand?: string;
  user: string;
  workdir?: string;
}

export interface BuildFailure {
  message: string;
  step?: string;
  /** The kind of failure, for those who were waiting to create a sandbox. */
  status: number;
}

/** What is known of a build that is run step by step, as a snapshot of a sandbox is not. */
export const buildRuns = pgTable("build_runs", {
  buildId: uuid().primaryKey().references(() => builds.id, { onDelete: "cascade" }),
  /** The node that runs it, once it has started. */
  nodeId: text(),
  startedAt: instant(),
  /** These move to the build when it is ready. */
  tags: text().array().notNull(),
  minFreeDiskMb: integer().notNull().default(0),
  startup: jsonb().$type<Startup>(),
  failure: jsonb().$type<BuildFailure>(),
});

export const buildLogs = pgTable("build_logs", {
  buildId: uuid().notNull().references(() => builds.id, { onDelete: "cascade" }),
  position: integer().notNull(),
  loggedAt: instant().notNull(),
  level: text().$type<"debug" | "info" | "warn" | "error">().notNull(),
  step: text().notNull(),
  message: text().notNull(),
}, (table) => [primaryKey({ columns: [table.buildId, table.position] })]);

/** The results of build steps and of converted image layers. */
export const buildCache = pgTable("build_cache", {
  /** Empty for what anyone could have pulled. */
  teamId: text().notNull(),
  key: text().notNull(),
  snapshotId: text().notNull().references(() => snapshots.id),
  /** A step's result goes with the template that made it. An image's layers belong to none. */
  templateId: text().references(() => templates.id, { onDelete: "cascade" }),
  usedAt: instant().notNull().defaultNow(),
}, (table) => [
  primaryKey({ columns: [table.key, table.teamId] }),
  index().on(table.snapshotId),
  index().on(table.templateId),
]);

export type BuildLogRow = typeof buildLogs.$inferSelect;
