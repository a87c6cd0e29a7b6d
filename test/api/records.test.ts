/** Rules that live in SQL, against a real PostgreSQL and without VMs. */
import { eq, sql } from "drizzle-orm";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { findBuild, insertWaitingBuild, markBuilding, markReady, markRefused } from "../../api/builds/records.ts";
import { demandOfCall } from "../../api/cluster/placing.ts";
import { layersNamedBy } from "../../api/collection/named-layers.ts";
import { snapshots, templateTags } from "../../api/db/schema/index.ts";
import { Signers } from "../../api/sandboxes/signers.ts";
import {
  ensureTemplate,
  expireReplacedBuilds,
  findTaggedBuild,
  insertSnapshot,
  removeTags,
} from "../../api/templates/catalogue.ts";
import { fileSignature } from "../../envd/signature.ts";
import { imageManifest } from "../../vmm/snapshots/manifest.ts";
import { startDatabase } from "../cluster/database.ts";

const SHAPE = { vcpus: 1, memoryMiB: 128 };
const manifestOf = (layer) => imageManifest(SHAPE, { layers: [layer], sizeBytes: 0 }, { user: "root", env: {} });
const undo = new AsyncDisposableStack();
let db;
beforeAll(async () => void (db = await startDatabase(undo)));
afterAll(() => undo.disposeAsync());

async function requestBuild(name, tags) {
  const { id } = await ensureTemplate(db, { teamId: "red", name, kind: "template" });
  return (await findBuild(db, id, await insertWaitingBuild(db, id, SHAPE, { tags }))).build;
}

test("of two builds of one tag, the one started last wins", async () => {
  const [later, earlier] = [await requestBuild("app", ["v"]), await requestBuild("app", ["v", "own"])];
  await markBuilding(db, earlier.id, "node");
  await db.execute(sql`select pg_sleep(0.01)`);
  await markBuilding(db, later.id, "node");
  const manifest = manifestOf("a".repeat(32));
  for (const build of [later, earlier]) {
    await markReady(db, build, { manifest, snapshotId: await insertSnapshot(db, "node", manifest) });
  }
  expect(await db.select().from(templateTags).orderBy(templateTags.tag))
    .toMatchObject([{ tag: "own", buildId: earlier.id }, { tag: "v", buildId: later.id }]);
});

test("a build's id works as a tag: for others while it has one, for its team until an hour after", async () => {
  const { id: templateId } = await ensureTemplate(db, {
    teamId: "red",
    name: "pinned",
    kind: "template",
    public: true,
  });
  const manifest = manifestOf("b".repeat(32));
  const publish = async () => {
    const build = await requestBuild("pinned", ["v"]);
    await markBuilding(db, build.id, "node");
    await markReady(db, build, { manifest, snapshotId: await insertSnapshot(db, "node", manifest) });
    return build.id;
  };
  const found = async (teamId, id, name = "pinned") =>
    (await findTaggedBuild(db, teamId, { team: "red", name }, [id]))?.build.id;
  const passAnHour = async () => {
    await db.execute(sql`update builds set updated_at = updated_at - interval '61 minutes'`);
    await expireReplacedBuilds(db);
  };

  const first = await publish();
  await passAnHour();
  expect([await found("red", first), await found("blue", first), await found("red", first, "app")])
    .toEqual([first, first, undefined]);
  const second = await publish();
  await expireReplacedBuilds(db);
  expect([await found("red", first), await found("blue", first)]).toEqual([first, undefined]);
  await passAnHour();
  expect([await found("red", first), await found("red", second)]).toEqual([undefined, second]);
  await removeTags(db, templateId, ["v"]);
  expect(await found("red", second)).toBeUndefined();
});

test("a build is placed on the node that is building its tags", async () => {
  await markBuilding(db, (await requestBuild("placed", ["v"])).id, "busy");
  const holderOf = async (tags) => {
    const wanted = { templateField: "fromTemplate", buildId: (await requestBuild("placed", tags)).id };
    return (await demandOfCall({ db }, { body: () => Promise.resolve("{}") }, wanted)).holderId;
  };
  expect([await holderOf(["v"]), await holderOf(["other"])]).toEqual(["busy", undefined]);
});

test("a build whose start was refused may be started again, once", async () => {
  const { id, templateId } = await requestBuild("retried", ["v"]);
  await markRefused(db, id, "No such image");
  await markBuilding(db, id, "node");
  await markRefused(db, id, "Too late");
  expect(await findBuild(db, templateId, id)).toMatchObject({ build: { status: "building" }, run: { failure: null } });
  await expect(markBuilding(db, id, "node")).rejects.toThrow("started already");
});

test("a garbled manifest is named, keeps its layers and hides no other's", async () => {
  const layerOf = (at) => at.toString(16).padStart(32, "0");
  const rows = Array.from({ length: 1200 }, (_, at) => ({
    id: `s${at}`,
    nodeId: "many",
    manifest: manifestOf(layerOf(at)),
  }));
  rows[7].manifest = { version: 1, disk: `garbled ${layerOf(7)}` };
  await db.insert(snapshots).values(rows);
  const onUnreadable = vi.fn();
  expect(await layersNamedBy(db, eq(snapshots.nodeId, "many"), onUnreadable))
    .toEqual(new Set(rows.map((_, at) => layerOf(at))));
  expect(onUnreadable.mock.calls).toEqual([["s7"]]);
});

test("a link's signer is found however long it has slept, but a search of all is rationed", async () => {
  await db.execute(sql`
    insert into sandboxes (id, team_id, node_id, state, machine_id, template_id, cpu_count, memory_mb, disk_size_mb,
      metadata, network, access_token, on_timeout, auto_resume, timeout_seconds, started_at, end_at, events)
    select n, '', 'other', case when n = 0 then 'running' else 'paused' end, '', '', 1, 1, 1,
      '{}', '{}', 'token' || n, 'pause', true, 1, now(), now() - n * interval '1 second', '[]'
    from generate_series(0, 1100) n`);
  const signers = new Signers(db, "this");
  const find = (token) => {
    const [path, expiration] = ["é \0 '", "99"];
    const signature = fileSignature({ path, operation: "read", username: "", expiration }, token);
    return signers.find({
      method: "GET",
      query: new URLSearchParams({ path, signature, signature_expiration: expiration }),
    });
  };
  using _frozen = vi.spyOn(performance, "now").mockReturnValue(performance.now());
  expect([...await find("token1100")]).toEqual([{ sandboxId: "1100", accessToken: "token1100" }]);
  await expect(find("wrong")).rejects.toMatchObject({ code: "busy" });
  for (const id of ["0", "1000"]) expect([...await find(`token${id}`)]).toMatchObject([{ sandboxId: id }]);
});
