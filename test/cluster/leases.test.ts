/** The moments that a whole cluster cannot be made to hit on purpose, against a real PostgreSQL. */
import { eq, sql } from "drizzle-orm";
import pino from "pino";
import { afterAll, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { Membership } from "../../api/cluster/membership.ts";
import { findOwnership, responsiblePeer } from "../../api/cluster/ownership.ts";
import { demandOfCall } from "../../api/cluster/placing.ts";
import { forgetRetiredNodes, giveUpOnLostNodes } from "../../api/cluster/reaper.ts";
import { builds, nodes, sandboxes, snapshots } from "../../api/db/schema/index.ts";
import { Sandboxes } from "../../api/sandboxes/sandboxes.ts";
import { ensureTemplate, publishBuild } from "../../api/templates/catalogue.ts";
import { BUILT_IN_TEAM, nodeTag } from "../../api/templates/names.ts";
import { Templates } from "../../api/templates/templates.ts";
import { startDatabase } from "./database.ts";

const HOUR_MS = 3_600_000;
const log = pino({ level: "silent" });
const undo = new AsyncDisposableStack();
let db;
beforeAll(async () => void (db = await startDatabase(undo)));
beforeEach(async () => {
  vi.restoreAllMocks();
  for (const table of [nodes, sandboxes, snapshots]) await db.delete(table);
});
afterAll(() => undo.disposeAsync());

const member = (nodeId, { url = `http://${nodeId}.example`, leaseMs = HOUR_MS, through = db } = {}) =>
  new Membership(through, { nodeId, url, leaseMs, report: () => ({ isServing: true }) });

const nodeOf = (nodeId) => ({ db, nodeId, log, sandboxes: new Sandboxes({ db, nodeId }) });

async function lapse(nodeId, hoursAgo) {
  await member(nodeId).renew();
  await db.update(nodes).set({ leaseUntil: sql`now() - ${hoursAgo} * interval '1 hour'` }).where(eq(nodes.id, nodeId));
}

async function addSandbox(id, nodeId, state, uploadedAt = new Date()) {
  await db.insert(snapshots).values({ id, nodeId, manifest: {}, uploadedAt });
  const sizes = {
    cpuCount: 1,
    memoryMb: 1,
    diskSizeMb: 1,
    timeoutSeconds: 1,
    startedAt: new Date(),
    endAt: new Date(),
  };
  const rest = { teamId: "", machineId: "", templateId: "", metadata: {}, network: {}, onTimeout: "kill", events: [] };
  await db.insert(sandboxes).values({ id, nodeId, state, snapshotId: id, autoResume: false, ...sizes, ...rest });
}

const column = async (name) => (await db.select().from(sandboxes).orderBy(sandboxes.id)).map((row) => row[name]);

/** Starts `work` while the node's renewal is written but not yet committed. */
async function duringRenewalOf(nodeId, work) {
  let outcome;
  await db.transaction(async (tx) => {
    await member(nodeId, { through: tx }).renew();
    outcome = work().catch((error) => error);
    await vi.waitUntil(async () => (await db.execute(sql`select from pg_locks where not granted`)).count > 0, 60_000);
  });
  return await outcome;
}

async function judge({ unbrokenMs }) {
  const membership = member("judge");
  await membership.renew();
  vi.spyOn(membership, "unbrokenMs", "get").mockReturnValue(unbrokenMs);
  return () => giveUpOnLostNodes({ ...nodeOf("judge"), membership });
}

test("a node is given up on a lease after its own lapsed, by one that has itself been back for a lease", async () => {
  await lapse("late", 0.5);
  await lapse("lost", 1.5);
  await addSandbox("1", "late", "running");
  await addSandbox("2", "lost", "running");
  await addSandbox("3", "lost", "paused");
  await (await judge({ unbrokenMs: HOUR_MS / 2 }))();
  expect(await column("state")).toEqual(["running", "running", "paused"]);
  await (await judge({ unbrokenMs: HOUR_MS }))();
  expect(await column("endReason")).toEqual([null, "host_fault", null]);
  expect((await column("events"))[1]).toMatchObject([{ message: expect.stringContaining("host_fault") }]);
});

test("a lost node's sandbox goes back to its last pause, or leaves it as a snapshot", async () => {
  await lapse("lost", 2);
  for (const id of ["1", "2"]) await addSandbox(id, "lost", "running");
  await db.update(snapshots).set({ manifest: { shape: { vcpus: 1, memoryMiB: 1 }, disk: { sizeBytes: 0 } } });
  await db.update(sandboxes).set({ savedAt: new Date(), machineId: "cut off" });
  await db.update(sandboxes).set({ onTimeout: "pause" }).where(eq(sandboxes.id, "1"));
  await (await judge({ unbrokenMs: HOUR_MS }))();
  expect(await column("state")).toEqual(["paused", "ended"]);
  expect((await column("machineId"))[0]).toBe("");
  expect(await db.delete(builds).returning()).toMatchObject([{
    templateId: (await column("lastStateId"))[1],
    snapshotId: "2",
  }]);
});

test("a retired node's snapshots of built-in templates are let go", async () => {
  await Promise.all([lapse("retired", 8 * 24), lapse("away", 24)]);
  await db.update(nodes).set({ isGivenUp: true });
  const { id: templateId } = await ensureTemplate(db, { teamId: BUILT_IN_TEAM, name: "base", kind: "template" });
  const manifest = { shape: { vcpus: 1, memoryMiB: 1 }, disk: { sizeBytes: 0 } };
  for (const id of ["retired", "away"]) {
    await db.insert(snapshots).values({ id, nodeId: id, manifest });
    await publishBuild(db, { templateId, snapshotId: id }, manifest, ["default", nodeTag(id)]);
  }
  await forgetRetiredNodes({ db, templates: new Templates(db, undefined, undefined, undefined, {}) });
  expect((await db.delete(builds).returning()).flatMap(({ snapshotId }) => snapshotId ?? [])).toEqual(["away"]);
});

test("an image is placed by the size that it will have", async () => {
  const shapeFor = async (body) =>
    (await demandOfCall(
      { db },
      { caller: { teamId: "team" }, body: () => Promise.resolve(body) },
      { templateField: "templateID" },
    )).shape;
  expect(await shapeFor(JSON.stringify({ image: "a", memoryMB: 8192 }))).toEqual({ vcpus: 2, memoryMiB: 8192 });
  expect(await shapeFor("not JSON")).toEqual({ vcpus: 2, memoryMiB: 1024 });
});

test("a node that renews just as it is being given up on keeps its sandboxes", async () => {
  await lapse("back", 2);
  await addSandbox("1", "back", "running");
  expect(await duringRenewalOf("back", await judge({ unbrokenMs: HOUR_MS }))).toBeUndefined();
  expect(await column("state")).toEqual(["running"]);
});

test("a node that renews just as its paused sandbox is being taken keeps it", async () => {
  await lapse("back", 2);
  await addSandbox("1", "back", "paused");
  const found = await findOwnership(db, "1");
  const take = () => responsiblePeer(nodeOf("other"), found, "other", 0);
  expect(await duringRenewalOf("back", take)).toMatchObject({ code: "unavailable" });
  expect(await column("nodeId")).toEqual(["back"]);
});

test("a lost node's sandbox that was never uploaded is taken only to be killed", async () => {
  await addSandbox("1", "forgotten", "paused", null);
  const take = async (purpose) => responsiblePeer(nodeOf("other"), await findOwnership(db, "1"), purpose, 0);
  await expect(take("resume")).rejects.toThrow(/not reached the object store/);
  await take("kill");
  expect(await column("nodeId")).toEqual(["other"]);
});

test("a node stops trusting its lease before the database does", async () => {
  const membership = member("a");
  await membership.renew();
  expect(membership.holdsLease).toBe(true);
  vi.spyOn(performance, "now").mockReturnValue(performance.now() + 0.9 * HOUR_MS);
  expect(() => membership.requireLease()).toThrow(/frozen/);
});

test("a copy of a running node is refused, and a node that crashed may come back at another address", async () => {
  const [original, copy] = [member("a"), member("a", { url: "http://elsewhere.example", leaseMs: 300 })];
  await original.renew();
  await copy.refuseTwin();
  await vi.waitFor(
    () => expect(Promise.all([copy.refuseTwin(), original.renew()])).rejects.toThrow(/also has the id/),
    60_000,
  );
});
