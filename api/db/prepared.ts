import type { Database } from "./database.ts";

/** For the few statements that run all the time: each is built once, and planned once a connection. */
export function prepared<Statement>(build: (db: Database) => Statement): (db: Database) => Statement {
  const statements = new WeakMap<Database, Statement>();
  return (db) => {
    if (!statements.has(db)) statements.set(db, build(db));
    return statements.get(db)!;
  };
}

/** The same for a statement that has one form for each list of columns. */
export function preparedFor<Statement>(
  build: (db: Database, columns: readonly string[]) => Statement,
): (db: Database, columns: readonly string[]) => Statement {
  const forms = prepared(() => new Map<string, Statement>());
  return (db, columns) => {
    const [known, key] = [forms(db), columns.join()];
    if (!known.has(key)) known.set(key, build(db, columns));
    return known.get(key)!;
  };
}
