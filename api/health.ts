import { sql } from "drizzle-orm";
import { ApiError } from "./errors.ts";
import type { Services } from "./services.ts";

/** The server answers nothing until `base` is built, so these are what can still stand in a create's way. */
export async function checkHealth({ db, host }: Services): Promise<void> {
  await db.execute(sql`select 1`);
  if (host.layers.freeBytes() <= 0) throw new ApiError(503, "The host's disk is full");
}
