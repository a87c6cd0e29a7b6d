import { boolean, pgTable, text, uuid } from "drizzle-orm/pg-core";
import { instant } from "./columns.ts";

export const apiKeys = pgTable("api_keys", {
  id: uuid().primaryKey().defaultRandom(),
  teamId: text().notNull(),
  name: text().notNull(),
  /** SHA-256. A key has 160 random bits, so a slow hash would add nothing. */
  hash: text().notNull().unique(),
  admin: boolean().notNull(),
  createdAt: instant().notNull().defaultNow(),
});

export type ApiKeyRow = typeof apiKeys.$inferSelect;
