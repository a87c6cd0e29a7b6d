/**
 * A database deletes the layers that it no longer names, and built-in ones have the same ids everywhere. So each
 * database leaves a mark in its bucket, and deletes nothing while another's is there.
 */
import pTimeout from "p-timeout";
import type { Logger } from "pino";
import type { ObjectStore } from "../../../vmm/index.ts";
import { VmmError } from "../../../vmm/sys/errors.ts";
import type { Database } from "../../db/database.ts";
import { installation, storedLayers } from "../../db/schema/index.ts";

const PREFIX = "databases/";
const START_UP_WAIT_MS = 3000;

/** Refuses a bucket that is another's, unless this database has layers in it from before there were marks. */
export async function markBucket(db: Database, store: ObjectStore): Promise<void> {
  const { own, isMarked, other } = await readMarks(db, store);
  if (isMarked) return;
  if (other && (await db.select().from(storedLayers).limit(1)).length === 0) throw sharedError(other);
  await store.put(own, [new TextEncoder().encode(JSON.stringify({ version: 1 }))]);
}

export async function assertBucketIsOursAlone(db: Database, store: ObjectStore): Promise<void> {
  const { other } = await readMarks(db, store);
  if (other) throw sharedError(other);
}

/** A refusal is the operator's to put right. A node whose store is only away still serves what it has. */
export async function checkBucketAtStart(db: Database, store: ObjectStore, log: Logger): Promise<void> {
  await pTimeout(markBucket(db, store), { milliseconds: START_UP_WAIT_MS }).catch((err) => {
    if (err instanceof VmmError && err.code !== "unavailable") throw err;
    log.warn({ err }, "The object store does not answer");
  });
}

async function readMarks(
  db: Database,
  store: ObjectStore,
): Promise<{ own: string; isMarked: boolean; other?: string }> {
  await db.insert(installation).values({}).onConflictDoNothing();
  const [{ id }] = await db.select().from(installation);
  const own = PREFIX + id;
  const marks = await Array.fromAsync(store.list(PREFIX), ({ key }) => key);
  return { own, isMarked: marks.includes(own), other: marks.find((key) => key !== own && key !== PREFIX) };
}

function sharedError(mark: string): VmmError {
  return new VmmError(
    "forbidden",
    "Another database uses this bucket, and each would delete the other's layers. Give BROOD_S3_BUCKET a prefix of "
      + `its own or, if that database is gone for good, delete the object ${mark}`,
  );
}
