import { isNull } from "drizzle-orm";
import { boolean, index, integer, pgTable, text, uniqueIndex } from "drizzle-orm/pg-core";
import { instant } from "./columns.ts";
import { snapshots } from "./snapshots.ts";

/** A volume in a sandbox. It keeps the name, since a shared volume may be deleted first. */
export interface VolumeMount {
  volumeId: string;
  mode: VolumeRow["mode"];
  name: string;
  path: string;
  readOnly: boolean;
}

export const volumes = pgTable("volumes", {
  id: text().primaryKey(),
  teamId: text().notNull(),
  name: text().notNull(),
  /** `shared` is a directory that many sandboxes use at once. The others are drives, with one writer or none. */
  mode: text().$type<"shared" | "exclusive" | "ro">().notNull(),
  /** The most that it can hold. */
  sizeMb: integer().notNull(),
  /** Signs its tokens. */
  secret: text().notNull(),
  createdAt: instant().notNull().defaultNow(),

  /** The node that serves a shared volume. */
  nodeId: text().notNull(),
  /** Then another node takes over when that one is gone. */
  isOnSharedStorage: boolean().notNull().default(false),
  /** From then on its node removes its file, and then this row. It is in the future while the file is being made. */
  deletedAt: instant(),

  /** A drive's content, as a snapshot of a disk alone. */
  snapshotId: text().references(() => snapshots.id),
  /** The sandbox that last mounted an exclusive drive. It is the only one that may, until it ends. */
  writerId: text(),
  claimedAt: instant(),
}, (table) => [
  uniqueIndex().on(table.teamId, table.name).where(isNull(table.deletedAt)),
  index().on(table.deletedAt),
  index().on(table.snapshotId),
]);

export type VolumeRow = typeof volumes.$inferSelect;
