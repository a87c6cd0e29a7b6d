/** Publishing, collecting and evicting, against a real PostgreSQL and a real S3 server, with no VM. */
import { eq } from "drizzle-orm";
import * as fc from "fast-check";
import { Buffer } from "node:buffer";
import { existsSync } from "node:fs";
import pino from "pino";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { checkBucketAtStart, markBucket } from "../../api/cluster/store/bucket-marks.ts";
import { collectStoredLayers, GRACE_PASSES, keepStoredLayers } from "../../api/cluster/store/collector.ts";
import { evictLocalCopies } from "../../api/cluster/store/eviction.ts";
import { Publisher } from "../../api/cluster/store/publisher.ts";
import { uploadsInStore } from "../../api/cluster/store/uploads.ts";
import { snapshots, storedLayers } from "../../api/db/schema/index.ts";
import { insertSnapshot } from "../../api/templates/catalogue.ts";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { ObjectStore } from "../../vmm/remote/object-store.ts";
import { LayerStore } from "../../vmm/snapshots/layer-store.ts";
import { imageManifest } from "../../vmm/snapshots/manifest.ts";
import { noise, scratchDir } from "../remote/bytes.ts";
import { startS3Server, WEED } from "../remote/s3-server.ts";
import { eventually, TestServer } from "../support/server.ts";
import { startDatabase } from "./database.ts";

const log = pino({ level: "silent" });
const LAYER_BYTES = 8192;

describe.skipIf(!WEED)("the object store's layers", () => {
  const undo = new AsyncDisposableStack();
  let db, store, options;
  beforeAll(async () => {
    db = await startDatabase(undo);
    ({ store, options } = undo.use(await startS3Server("127.0.3.3")));
    await markBucket(db, store);
  });
  beforeEach(async () => {
    vi.restoreAllMocks();
    await db.delete(snapshots);
    await db.delete(storedLayers);
  });
  afterAll(() => undo.disposeAsync());

  function newNode(nodeId = "a") {
    const layers = new LayerStore(scratchDir(), 0);
    const publisher = new Publisher({ db, layers, store, nodeId, log });
    onTestFinished(() => publisher.close());
    const addLayer = (id = newLayerId()) => (Deno.writeFileSync(layers.path(id), noise(LAYER_BYTES)), id);
    const snapshot = (...ids) =>
      insertSnapshot(
        db,
        nodeId,
        imageManifest({ vcpus: 1, memoryMiB: 1 }, { layers: ids, sizeBytes: 0 }, { user: "", env: {} }),
      );
    return { layers, publisher, addLayer, snapshot };
  }
  const isStored = async (id) => await store.find(`layers/${id}`) !== undefined;
  const isUploaded = async (id) =>
    (await db.select().from(snapshots).where(eq(snapshots.id, id)))[0].uploadedAt !== null;
  async function collect(passes = GRACE_PASSES, between = () => {}) {
    for (let pass = 0; pass < passes; pass++) await collectStoredLayers(db, store).then(between);
  }

  test("a layer is uploaded once, whichever snapshots and nodes share it", async () => {
    const [a, b] = [newNode("a"), newNode("b")];
    const put = vi.spyOn(store, "put");
    const shared = a.addLayer();
    await a.snapshot(shared, a.addLayer());
    await a.publisher.flush();
    const later = await b.snapshot(shared, b.addLayer());
    await b.publisher.flush();
    expect(put).toHaveBeenCalledTimes(3);
    expect(await isUploaded(later)).toBe(true);
  });

  test("a second database is refused the bucket, and one that is in it already stops all deleting", async () => {
    await using scope = new AsyncDisposableStack();
    const second = await startDatabase(scope);
    const a = newNode();
    const shared = a.addLayer();
    await a.snapshot(shared);
    await a.publisher.flush();
    await expect(checkBucketAtStart(second, store, log)).rejects.toThrow("Another database uses this bucket");
    const late = new Publisher({ db: second, layers: a.layers, store, nodeId: "b", log });
    await expect(late.publishLayers([shared])).rejects.toThrow("Another database uses this bucket");

    // As the release before marks leaves it.
    await second.insert(storedLayers).values({ id: shared, state: "stored", idlePasses: GRACE_PASSES });
    await checkBucketAtStart(second, store, log);
    await expect(collectStoredLayers(second, store)).rejects.toThrow("Another database");
    expect(await isStored(shared)).toBe(true);

    const { message } = await collectStoredLayers(db, store).catch((error) => error);
    await store.delete(/databases\/\S+$/.exec(message)[0]);
    expect(await collectStoredLayers(db, store)).toBe(0);
  });

  test("at start-up a wrong secret is an error, and a store that is away is not", async () => {
    const check = async (changes) => {
      const other = new ObjectStore({ ...options, ...changes });
      onTestFinished(() => other.close());
      await checkBucketAtStart(db, other, log);
    };
    await expect(check({ secretAccessKey: "wrong" })).rejects.toThrow("status 403");
    await expect(check({ bucket: "absent" })).rejects.toThrow("status 404");
    await expect(check({ endpoint: "http://127.0.3.3:1" })).resolves.toBeUndefined();
  });

  test("a server that its store refuses does not start", async () => {
    await using server = new TestServer({
      BROOD_S3_BUCKET: options.bucket,
      BROOD_S3_ENDPOINT: options.endpoint,
      BROOD_S3_ACCESS_KEY_ID: options.accessKeyId,
      BROOD_S3_SECRET_ACCESS_KEY: "wrong",
    });
    await expect(server.start().then(() => "started")).rejects.toThrow("status 403");
  });

  test("snapshots that cannot be uploaded hold up no other", async () => {
    const a = newNode();
    const broken = await Promise.all(Array.from({ length: 6 }, () => a.snapshot(newLayerId())));
    const sound = await a.snapshot(a.addLayer());
    await eventually(async () => expect(await a.publisher.uploadWaiting().then(() => isUploaded(sound))).toBe(true));
    expect(await isUploaded(broken[0])).toBe(false);
  });

  test("only what no snapshot names and no VM reads is collected, and only after the grace", async () => {
    const a = newNode();
    const [named, read, unused] = [a.addLayer(), a.addLayer(), a.addLayer()];
    await a.snapshot(named);
    await a.publisher.publishLayers([named, read, unused]);
    await collect(GRACE_PASSES - 1, () => keepStoredLayers(db, [read]));
    expect(await isStored(unused)).toBe(true);
    await collect(2, () => keepStoredLayers(db, [read]));
    expect(await Promise.all([named, read, unused].map(isStored))).toEqual([true, true, false]);
  });

  test("a layer that is published again as it is being deleted waits, and is then uploaded anew", async () => {
    const a = newNode();
    const id = a.addLayer();
    await a.publisher.publishLayers([id]);
    const remove = store.delete.bind(store);
    let snapshotId;
    vi.spyOn(store, "delete").mockImplementationOnce(async (key) => {
      snapshotId = await a.snapshot(id);
      await expect(a.publisher.flush()).rejects.toThrow(/being deleted/);
      await remove(key);
    });
    await collect();
    expect([await isStored(id), await isUploaded(snapshotId)]).toEqual([false, false]);
    await a.publisher.flush();
    expect([await isStored(id), await isUploaded(snapshotId)]).toEqual([true, true]);
  });

  test("a deletion that fails is finished by the next pass", async () => {
    const a = newNode();
    const id = a.addLayer();
    await a.publisher.publishLayers([id]);
    vi.spyOn(store, "delete").mockRejectedValueOnce(new Error("Away"));
    await expect(collect()).rejects.toThrow("Away");
    await collect(1);
    expect([await isStored(id), await db.select().from(storedLayers)]).toEqual([false, []]);
  });

  test("however publishing races with collectors, an uploaded snapshot has all its layers", async () => {
    const delay = fc.nat(12);
    await fc.assert(
      fc.asyncProperty(fc.tuple(delay, delay, delay), async (delaysMs) => {
        const a = newNode();
        const id = a.addLayer();
        await a.publisher.publishLayers([id]);
        await db.update(storedLayers).set({ idlePasses: GRACE_PASSES - 1 }).where(eq(storedLayers.id, id));
        const publish = async () => (await a.snapshot(id), eventually(() => a.publisher.flush()));
        const racers = [publish, () => collect(1), () => collect(1)];
        await Promise.all(racers.map((race, i) => new Promise((go) => setTimeout(go, delaysMs[i])).then(race)));
        expect(await isStored(id)).toBe(true);
      }),
      { seed: 9, numRuns: 15 },
    );
  });

  test("eviction takes the coldest uploaded copies, and never one that is in use or not safely stored", async () => {
    const a = newNode();
    const names = ["unsent", "doomed", "open", "held", "cold", "recent"];
    const ids = Object.fromEntries(names.map((name) => [name, a.addLayer()]));
    await a.publisher.publishLayers(Object.values(ids).slice(1));
    names.forEach((name, age) => Deno.utimeSync(a.layers.path(ids[name]), age, age));
    await db.update(storedLayers).set({ idlePasses: 1 }).where(eq(storedLayers.id, ids.doomed));
    // However full this machine's disk is, only the limit counts here.
    vi.spyOn(a.layers, "freeBytes").mockReturnValue(Infinity);
    const leftUnder = async (maxBytes) => {
      await evictLocalCopies(db, a.layers, maxBytes, () => Promise.resolve([ids.open, ...a.layers.held()]));
      return names.filter((name) => existsSync(a.layers.path(ids[name])));
    };
    using _hold = a.layers.hold([ids.held]);
    expect(await leftUnder(Infinity)).toEqual(names);
    expect(await leftUnder(5 * LAYER_BYTES)).toEqual(["unsent", "doomed", "open", "held", "recent"]);
    a.layers.freeBytes.mockReturnValue(0);
    expect(await leftUnder(Infinity)).toEqual(["unsent", "doomed", "open", "held"]);
  });

  test("a build's upload is there for every node, until it has long been unused", async () => {
    const content = noise(100_000);
    await uploadsInStore(store).write("key", [content]);
    const other = uploadsInStore(store);
    await other.expire(new Date());
    expect([await other.has("key"), await other.has("absent")]).toEqual([true, false]);
    expect(Buffer.concat(await Array.fromAsync(other.read("key"))).equals(content)).toBe(true);
    const aged = (await Array.fromAsync(store.list("uploads/"))).map((object) => ({
      ...object,
      modifiedAt: new Date(0),
    }));
    vi.spyOn(store, "list").mockReturnValueOnce(aged);
    await uploadsInStore(store).expire(new Date());
    expect(await Array.fromAsync(store.list("uploads/"))).toEqual([]);
  });
});
