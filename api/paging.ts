import { asc, type Column, desc, type SQL, sql } from "drizzle-orm";
import { Buffer } from "node:buffer";
import { invalid } from "./errors.ts";

export interface PageRequest {
  limit: number;
  nextToken?: string;
  order?: "asc" | "desc";
}

export interface Page<Item> {
  items: Item[];
  /** Absent on the last page. */
  nextToken?: string;
}

/** Pages by time and then id, so that rows which come or go meanwhile shift nothing. Newest first by default. */
export class Pager {
  readonly where: SQL | undefined;
  readonly orderBy: SQL[];
  /** One more than asked for, to learn whether there is a next page. */
  readonly limit: number;

  constructor({ limit, nextToken, order }: PageRequest, time: Column, id: Column | SQL) {
    this.limit = limit + 1;
    this.orderBy = [time, id].map(order === "asc" ? asc : desc);
    if (!nextToken) return;
    const [, unixTimeMs, lastId] = /^(\d{1,14}) ([!-~]+)$/.exec(Buffer.from(nextToken, "base64url").toString()) ?? [];
    if (!lastId) throw invalid("nextToken is not one that this server gave out");
    const lastTime = sql`${new Date(Number(unixTimeMs)).toISOString()}::timestamptz`;
    const past = sql.raw(order === "asc" ? ">" : "<");
    // The first part is implied, but lets an index on the time alone be used.
    this.where = sql`${time} ${past}= ${lastTime} and (${time}, ${id}::text) ${past} (${lastTime}, ${lastId})`;
  }

  page<Row>(rows: Row[], keyOf: (row: Row) => [time: Date, id: string]): Page<Row> {
    if (rows.length < this.limit) return { items: rows };
    const [time, id] = keyOf(rows.at(-2)!);
    return { items: rows.slice(0, -1), nextToken: Buffer.from(`${time.getTime()} ${id}`).toString("base64url") };
  }
}
