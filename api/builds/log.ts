import { and, asc, desc, eq, gte, inArray, isNull, lt, lte } from "drizzle-orm";
import type { Database } from "../db/database.ts";
import { type BuildLogRow, buildLogs, builds } from "../db/schema/index.ts";
import type { CommandLog } from "../templates/capture.ts";

type Level = BuildLogRow["level"];
const LEVELS: readonly Level[] = ["debug", "info", "warn", "error"];

const MAX_OUTPUT_LINES = 20_000;
const MAX_LINE_LENGTH = 2000;
const TAIL_LINES = 20;
const FLUSH_DELAY_MS = 100;
const LOG_LIFE_MS = 30 * 24 * 3600_000;
const ROWS_PER_INSERT = 1000;

/** A running build's log. It is in the database within moments, where any node can read it. */
export class BuildLog implements CommandLog {
  /** `base`, a step's number, or `finalize`. */
  step = "base";
  #tail: string[] = [];
  #outputLines = 0;
  #position = 0;
  readonly #pending: BuildLogRow[] = [];
  #flushed: Promise<unknown> = Promise.resolve();
  #timer?: ReturnType<typeof setTimeout>;

  constructor(private readonly db: Database, private readonly buildId: string) {}

  /** The last lines that the current step printed, even when the log is full. */
  get tail(): readonly string[] {
    return this.#tail;
  }

  begin(step: string, title: string): void {
    this.step = step;
    this.#tail = [];
    this.write(title);
  }

  write(message: string, level: Level = "info"): void {
    const { buildId, step } = this;
    const entry = { level, step, message: storable(message.slice(0, MAX_LINE_LENGTH)), loggedAt: new Date() };
    this.#pending.push({ ...entry, buildId, position: this.#position++ });
    // Rows that fail to go in stay pending, for the next flush.
    this.#timer ??= setTimeout(() => this.flush().catch(() => {}), FLUSH_DELAY_MS);
  }

  output(): { write(text: string): void } & Disposable {
    let unfinished = "";
    const write = (text: string): void => {
      const lines = (unfinished + text).split(/[\r\n]/);
      unfinished = lines.pop()!.slice(0, MAX_LINE_LENGTH);
      for (const line of lines) if (line.trim()) this.#writeOutput(line.slice(0, MAX_LINE_LENGTH));
    };
    return { write, [Symbol.dispose]: () => write("\n") };
  }

  /** Writes in order, one batch at a time, so that a reader's offset never skips an entry. */
  flush(): Promise<unknown> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    return this.#flushed = this.#flushed.catch(() => {}).then(async () => {
      while (this.#pending.length > 0) {
        const batch = this.#pending.slice(0, ROWS_PER_INSERT);
        await this.db.insert(buildLogs).values(batch).onConflictDoNothing();
        this.#pending.splice(0, batch.length);
      }
    });
  }

  #writeOutput(line: string): void {
    if (this.#tail.push(line) > TAIL_LINES) this.#tail.shift();
    if (++this.#outputLines <= MAX_OUTPUT_LINES) this.write(line);
    else if (this.#outputLines === MAX_OUTPUT_LINES + 1) {
      this.write(`Further output is left out: a build's log keeps ${MAX_OUTPUT_LINES} lines of it`, "warn");
    }
  }
}

/** PostgreSQL takes neither NUL nor half a surrogate pair. */
export function storable(text: string): string {
  return text.replaceAll("\0", "").toWellFormed();
}

/** The log of a build in service stays. */
export async function expireLogs(db: Database): Promise<void> {
  const old = and(isNull(builds.snapshotId), lt(builds.finishedAt, new Date(Date.now() - LOG_LIFE_MS)));
  await db.delete(buildLogs).where(inArray(buildLogs.buildId, db.select({ id: builds.id }).from(builds).where(old)));
}

export interface LogQuery {
  limit: number;
  /** This level and above. */
  level?: Level;
  offset?: number;
  step?: string;
  /** Entries from this time on, or up to it when going backward. */
  from?: Date;
  backward?: boolean;
}

export function readLog(db: Database, buildId: string, query: LogQuery): Promise<BuildLogRow[]> {
  const { limit, level = "debug", offset = 0, step, from, backward } = query;
  return db.select().from(buildLogs).where(and(
    eq(buildLogs.buildId, buildId),
    inArray(buildLogs.level, LEVELS.slice(LEVELS.indexOf(level))),
    step ? eq(buildLogs.step, step) : undefined,
    from && (backward ? lte : gte)(buildLogs.loggedAt, from),
  )).orderBy((backward ? desc : asc)(buildLogs.position)).offset(offset).limit(limit);
}
