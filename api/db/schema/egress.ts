import { bigint, jsonb, pgTable, primaryKey, text } from "drizzle-orm/pg-core";
import type { EgressEvent } from "../../../vmm/index.ts";
import { instant } from "./columns.ts";
import { sandboxes } from "./sandboxes.ts";

export const egressEntries = pgTable("egress_entries", {
  sandboxId: text().notNull().references(() => sandboxes.id, { onDelete: "cascade" }),
  event: jsonb().$type<EgressEvent>().notNull(),
  count: bigint({ mode: "number" }).notNull(),
  lastAt: instant().notNull(),
}, (table) => [primaryKey({ columns: [table.sandboxId, table.event] })]);

export type EgressRow = typeof egressEntries.$inferSelect;
