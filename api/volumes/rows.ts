/** What volumes of every mode have in common: a name in a team. */
import { and, desc, eq, isNull, or, type SQL } from "drizzle-orm";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import { type Database, isUniqueViolation } from "../db/database.ts";
import { type VolumeRow, volumes } from "../db/schema/index.ts";
import { invalid } from "../errors.ts";

/** Each fork of a sandbox with an exclusive volume makes one. */
const MAX_VOLUMES_PER_TEAM = 100_000;

export function liveOf(teamId: string): SQL {
  return and(eq(volumes.teamId, teamId), isNull(volumes.deletedAt))!;
}

/** By id, or else by name. */
export async function findVolume(db: Database, teamId: string, reference: string): Promise<VolumeRow | undefined> {
  const hasId = eq(volumes.id, reference);
  const matches = and(liveOf(teamId), or(hasId, eq(volumes.name, reference)));
  return (await db.select().from(volumes).where(matches).orderBy(desc(hasId)).prepare("volume").execute())[0];
}

export async function insertVolume(
  db: Database,
  values: Omit<typeof volumes.$inferInsert, "id" | "secret">,
): Promise<VolumeRow> {
  if (await db.$count(volumes, liveOf(values.teamId)) >= MAX_VOLUMES_PER_TEAM) {
    throw invalid(`The team has ${MAX_VOLUMES_PER_TEAM} volumes, which is the limit`);
  }
  const row = { ...values, id: crypto.randomUUID(), secret: randomSecret() };
  return (await naming(values.name, db.insert(volumes).values(row).returning()))[0];
}

/** For a statement that gives a volume its name. A name in use is no conflict, since E2B answers 400. */
export function naming<T>(name: string, statement: Promise<T>): Promise<T> {
  return statement.catch((error) => Promise.reject(isUniqueViolation(error) ? nameInUse(name) : error));
}

export function nameInUse(name: string): Error {
  return invalid(`A volume named ${JSON.stringify(name)} already exists`);
}
