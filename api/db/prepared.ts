import type { Database } from "./database.ts";

/** For the few statements on the paths that are timed: each is built once, and planned once a connection. */
export function prepared<Statement>(build: (db: Database) => Statement): (db: Database) => Statement {
  const statements = new WeakMap<Database, Statement>();
  return (db) => {
    if (!statements.has(db)) statements.set(db, build(db));
    return statements.get(db)!;
  };
}
