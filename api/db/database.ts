import { DrizzleQueryError, sql } from "drizzle-orm";
import type { PgDatabase } from "drizzle-orm/pg-core";
import { drizzle, type PostgresJsQueryResultHKT } from "drizzle-orm/postgres-js";
import { migrate } from "drizzle-orm/postgres-js/migrator";
import pRetry from "p-retry";
import postgres from "postgres";
import { messageOf } from "../../vmm/sys/errors.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";

/** The pool, or a transaction on it. */
export type Database = PgDatabase<PostgresJsQueryResultHKT>;

/** A URL, or the directory of a private server's socket. */
export type DatabaseAddress = string | { socketDir: string };

export const PRIVATE_ROLE = "brood";

/** "brood" in ASCII. */
const MIGRATION_LOCK = 0x62726f6f64;

/** Longer than a failover takes, and shorter than other nodes wait for a silent build. */
const OUTAGE_PATIENCE_MS = 240_000;

export interface OpenDatabase extends AsyncDisposable {
  db: Database;
  /** A connection of its own, so that a node's lease never waits behind other queries. */
  leaseDb: Database;
}

/** Migrates, then connects. A server that has gone silent fails a query within 20 seconds. */
export async function openDatabase(address: DatabaseAddress): Promise<OpenDatabase> {
  const migrator = connect(address, { max: 2 });
  try {
    const db = drizzle(migrator);
    // Nodes that start together take turns. A transaction's lock, since a pooler would pass a session's on to strangers.
    await db.transaction(async (tx) => {
      await tx.execute(sql`select pg_advisory_xact_lock(${MIGRATION_LOCK})`);
      await migrate(db, { migrationsFolder: packageFile("migrations") });
    });
  } catch (error) {
    const which = typeof address === "string" ? "the database that DATABASE_URL names" : "the private database";
    throw new Error(`Cannot use ${which}: ${messageOf(withoutQuery(error))}`);
  } finally {
    await migrator.end({ timeout: 1 });
  }
  const pools = [10, 1].map((max) => connect(address, { max, query_timeout: 15 }));
  const [db, leaseDb] = pools.map((pool) => drizzle(pool, { casing: "snake_case" }));
  return {
    db,
    leaseDb,
    [Symbol.asyncDispose]: async () => void await Promise.all(pools.map((pool) => pool.end({ timeout: 1 }))),
  };
}

function connect(address: DatabaseAddress, limits: { max: number; query_timeout?: number }): postgres.Sql {
  // The default back-off grows to 20 seconds, which would prolong every outage.
  const options = { ...limits, connect_timeout: 5, backoff: () => 0.1, onnotice: () => {} };
  if (typeof address !== "string") {
    return postgres({ ...options, host: address.socketDir, port: 5432, username: PRIVATE_ROLE, database: "postgres" });
  }
  // libpq tries TLS unless it is told otherwise, where this driver would send everything in the clear.
  const saysHow = /[?&]ssl/.test(address) || Deno.env.has("PGSSLMODE") || Deno.env.has("PGSSL");
  // Of several hosts, only the primary will do.
  return postgres(address, { ...options, ssl: saysHow ? undefined : "prefer", target_session_attrs: "primary" });
}

/** For work that no client will repeat. It must be safe to do twice. Once `signal` has aborted it is tried only once. */
export function throughOutage<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const limits = { retries: Infinity, maxRetryTime: OUTAGE_PATIENCE_MS, minTimeout: 100, maxTimeout: 1000 };
  return pRetry(work, { ...limits, shouldRetry: ({ error }) => isOutage(error) && !signal?.aborted });
}

/** Drizzle's wrapper quotes the query's parameters, tokens among them. Only its cause may be shown or logged. */
export function withoutQuery(error: unknown): unknown {
  return error instanceof DrizzleQueryError ? error.cause : error;
}

function codeOf(error: unknown): string {
  return String((withoutQuery(error) as { code?: unknown } | undefined)?.code);
}

/** Whether the database is away, as opposed to refusing the query. If so, a commit may or may not have happened. */
export function isOutage(error: unknown): boolean {
  const code = codeOf(error);
  // SQLSTATE classes: connection exception, insufficient resources, operator intervention, and a standby.
  if (withoutQuery(error) instanceof postgres.PostgresError) return /^(08|53|57|25006)/.test(code);
  if (/^(CONNECTION_|CONNECT_TIMEOUT|QUERY_TIMEOUT)/.test(code)) return true;
  const { syscall } = withoutQuery(error) as { syscall?: string } ?? {};
  return /^E[A-Z_]+$/.test(code) && (error instanceof DrizzleQueryError || syscall === "connect");
}

/** A row that the statement needed came or went meanwhile, or it met a deadlock. It changed nothing. */
export function isLostRace(error: unknown): boolean {
  return ["23503", "40P01"].includes(codeOf(error));
}

export function isUniqueViolation(error: unknown): boolean {
  return codeOf(error) === "23505";
}
