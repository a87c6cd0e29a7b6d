import { text, timestamp } from "drizzle-orm/pg-core";

/** Milliseconds, like a Date, so that a time read back compares equal to the stored one. */
export function instant(): ReturnType<typeof timestamp<"date">> {
  return timestamp({ withTimezone: true, precision: 3, mode: "date" });
}

/** That of the envd in a guest's memory. The default is for rows of the release that did not record it. */
export function envdVersion() {
  return text().notNull().default("0.6.13");
}
