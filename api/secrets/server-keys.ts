import { eq } from "drizzle-orm";
import type { Database } from "../db/database.ts";
import { serverKeys } from "../db/schema/index.ts";
import type { Keyring } from "./keyring.ts";

/** Gives a function that reads one of the server's keys, which the first node to need it makes. */
export function serverKey<Key>(
  db: Database,
  keyring: Keyring,
  id: typeof serverKeys.$inferSelect.id,
  make: () => Promise<Key>,
): () => Promise<Key> {
  let known: Promise<Key> | undefined;
  async function read(): Promise<Key> {
    const [row] = await db.select().from(serverKeys).where(eq(serverKeys.id, id));
    if (row) return JSON.parse(await keyring.open(id, row.sealed));
    const sealed = await keyring.seal(id, JSON.stringify(await make()));
    await db.insert(serverKeys).values({ id, sealed }).onConflictDoNothing();
    return await read();
  }
  return () =>
    known ??= read().catch((error) => {
      known = undefined;
      throw error;
    });
}
