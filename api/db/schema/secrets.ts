import { index, integer, jsonb, pgTable, text, uniqueIndex } from "drizzle-orm/pg-core";
import { instant } from "./columns.ts";

export const secrets = pgTable("secrets", {
  id: text().primaryKey(),
  teamId: text().notNull(),
  name: text().notNull(),
  /** Set for a secret that only its random placeholder leads to. */
  randomName: text().unique(),
  version: integer().notNull().default(1),
  /** Its value, as `Keyring` seals it. Earlier versions are not kept. */
  sealed: text().notNull(),
  metadata: jsonb().$type<Record<string, string>>().notNull(),
  idempotencyKey: text(),
  createdAt: instant().notNull().defaultNow(),
  updatedAt: instant().notNull().defaultNow(),
}, (table) => [uniqueIndex().on(table.teamId, table.name), index().on(table.teamId, table.createdAt)]);

/** The private keys that all nodes share, sealed like secrets. */
export const serverKeys = pgTable("server_keys", {
  id: text().$type<"authority" | "identity">().primaryKey(),
  sealed: text().notNull(),
});

export type SecretRow = typeof secrets.$inferSelect;
