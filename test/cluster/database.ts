import pino from "pino";
import { openDatabase } from "../../api/db/database.ts";
import { openPrivatePostgres } from "../../api/db/private-postgres.ts";

/** A real, migrated and empty database, until `undo` is disposed. */
export async function startDatabase(undo: AsyncDisposableStack) {
  const dir = undo.adopt(await Deno.makeTempDir(), (dir) => Deno.remove(dir, { recursive: true }));
  await Deno.chmod(dir, 0o711);
  const postgres = undo.adopt(
    await openPrivatePostgres(`${dir}/postgres`, pino({ level: "silent" })),
    (it) => it.stop(),
  );
  return undo.use(await openDatabase(postgres)).db;
}
