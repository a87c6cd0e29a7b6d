import { timestamp } from "drizzle-orm/pg-core";

/** Milliseconds, like a Date, so that a time read back compares equal to the stored one. */
export function instant(): ReturnType<typeof timestamp<"date">> {
  return timestamp({ withTimezone: true, precision: 3, mode: "date" });
}
