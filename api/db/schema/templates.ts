import { bigint, boolean, index, integer, pgTable, primaryKey, text, unique, uuid } from "drizzle-orm/pg-core";
import { envdVersion, instant } from "./columns.ts";
import { snapshots } from "./snapshots.ts";

/** Something to create sandboxes from. As in E2B, what users call a snapshot is a template too. */
export const templates = pgTable("templates", {
  id: text().primaryKey(),
  teamId: text().notNull(),
  /** A snapshot may have none. */
  name: text(),
  kind: text().$type<"template" | "snapshot">().notNull(),
  public: boolean().notNull().default(false),
  /** These two cover the sandboxes whose rows are gone. Counting at create would queue creates on this row. */
  pastSpawnCount: bigint({ mode: "number" }).notNull().default(0),
  pastSpawnedAt: instant(),
  createdAt: instant().notNull().defaultNow(),
  updatedAt: instant().notNull().defaultNow(),
}, (table) => [unique().on(table.name, table.teamId)]);

export const builds = pgTable(
  "builds",
  {
    id: uuid().primaryKey().defaultRandom(),
    templateId: text().notNull().references(() => templates.id, { onDelete: "cascade" }),
    status: text().$type<"waiting" | "building" | "ready" | "error">().notNull(),
    /** Set while a tag points here, and for a while after another build has taken its last one. */
    snapshotId: text().references(() => snapshots.id),
    /** For a user's snapshot, the sandbox that it was taken from. */
    sourceSandboxId: text(),
    /** For a built-in template, a hash of all that it was made from. */
    recipe: text(),
    envdVersion: envdVersion(),
    cpuCount: integer().notNull(),
    memoryMb: integer().notNull(),
    /** Set if its sandboxes can grow without a boot. */
    maxCpuCount: integer(),
    maxMemoryMb: integer(),
    diskSizeMb: integer().notNull().default(0),
    createdAt: instant().notNull().defaultNow(),
    updatedAt: instant().notNull().defaultNow(),
    finishedAt: instant(),
  },
  (
    table,
  ) => [
    index().on(table.templateId),
    index().on(table.snapshotId),
    index().on(table.createdAt),
    index().on(table.sourceSandboxId),
  ],
);

/** Only ready builds are tagged. */
export const templateTags = pgTable("template_tags", {
  templateId: text().notNull().references(() => templates.id, { onDelete: "cascade" }),
  tag: text().notNull(),
  buildId: uuid().notNull().references(() => builds.id, { onDelete: "cascade" }),
  createdAt: instant().notNull().defaultNow(),
}, (table) => [primaryKey({ columns: [table.templateId, table.tag] }), index().on(table.buildId)]);

export type TemplateRow = typeof templates.$inferSelect;
export type BuildRow = typeof builds.$inferSelect;
