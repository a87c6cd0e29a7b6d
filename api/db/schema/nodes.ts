import { boolean, integer, jsonb, pgTable, text, uuid } from "drizzle-orm/pg-core";
import type { Origin, Shape } from "../../../vmm/index.ts";
import { instant } from "./columns.ts";

/** What a node tells the others with each renewal of its lease. Older releases read it, so its fields only grow. */
export interface NodeReport {
  version: string;
  origin: Origin;
  /** False while it starts or stops. */
  isServing: boolean;
  /** Out of disk or of real memory, whatever the sums say. */
  isExhausted: boolean;
  capacity: Shape;
  used: Shape;
  sandboxCount: number;
  cpuCount: number;
  memoryTotalBytes: number;
  memoryUsedBytes: number;
  /** The snapshots that it last started sandboxes from, whose blocks it is likely to have. */
  warmSnapshotIds: string[];
  launches?: { underWay: number; succeeded: number; failed: number };
  facts?: NodeFacts;
}

/** What only those who list the nodes want to know. */
export interface NodeFacts {
  /** New at each start. */
  instanceId: string;
  commit: string;
  machine: Record<"cpuFamily" | "cpuModel" | "cpuModelName" | "cpuArchitecture", string>;
  cpuPercent: number;
  disks: { mountPoint: string; device: string; filesystemType: string; usedBytes: number; totalBytes: number }[];
}

/** The members of a cluster. A server on its own writes nothing here. Every time is by the database's clock. */
export const nodes = pgTable("nodes", {
  id: text().primaryKey(),
  url: text().notNull(),
  /** What the others present to this node. */
  linkSecret: text().notNull(),
  report: jsonb().$type<NodeReport>().notNull(),
  /** By the operator's wish, which outlasts a restart. */
  isDrained: boolean().notNull().default(false),
  seenAt: instant().notNull(),
  leaseUntil: instant().notNull(),
  /** Its running sandboxes have been ended since it was last seen. */
  isGivenUp: boolean().notNull().default(false),
});

/** Every layer that is, or may be, in the object store. The row is written before the object and deleted after it. */
export const storedLayers = pgTable("stored_layers", {
  id: text().primaryKey(),
  state: text().$type<"uploading" | "stored" | "deleting">().notNull(),
  /** Collections in a row that found no use for it. A count, since time also passes while nodes cannot object. */
  idlePasses: integer().notNull().default(0),
});

/** One row, which tells this database from others, wherever it is restored. */
export const installation = pgTable("installation", {
  isOnlyRow: boolean().primaryKey().default(true),
  id: uuid().notNull().defaultRandom(),
});

export type NodeRow = typeof nodes.$inferSelect;
