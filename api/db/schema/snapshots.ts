import { isNull } from "drizzle-orm";
import { index, jsonb, pgTable, text } from "drizzle-orm/pg-core";
import type { Manifest } from "../../../vmm/index.ts";
import { instant } from "./columns.ts";

/** A row is written once its layers are on stable storage, and collected when no foreign key refers to it. */
export const snapshots = pgTable(
  "snapshots",
  {
    id: text().primaryKey(),
    manifest: jsonb().$type<Manifest>().notNull(),
    /** The node that took it, and has its layers. */
    nodeId: text().notNull(),
    /** When the object store had all of it. */
    uploadedAt: instant(),
    /** The size of each layer that its node had. It is filled in soon after the row is written. */
    layerBytes: jsonb().$type<Record<string, number>>(),
    createdAt: instant().notNull().defaultNow(),
  },
  (
    table,
  ) => [
    index().on(table.nodeId, table.uploadedAt, table.createdAt),
    index("snapshots_unmeasured_index").on(table.nodeId).where(isNull(table.layerBytes)),
  ],
);

export type SnapshotRow = typeof snapshots.$inferSelect;
