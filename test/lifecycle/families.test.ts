import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { query } from "../support/footprint.ts";
import { addToCounter, PATIENT, sh, startCounter } from "../support/guest.ts";
import { useServer } from "../support/server.ts";

const server = useServer({}, { killAfterEach: true });

async function fork({ sandboxId }, body) {
  const results = await server.expect(201, "POST", `/sandboxes/${sandboxId}/fork`, { timeout: 3600, ...body });
  return await Promise.all(results.map(({ sandbox }) => Sandbox.connect(sandbox.sandboxID, PATIENT)));
}

const idsOf = async (filter) =>
  (await server.expect(200, "GET", `/v2/sandboxes?order=asc&${filter}`)).map(({ sandboxID }) => sandboxID);

test("each child has its own labels, and those that ended are found by reason, metadata and parent", async () => {
  const parent = await Sandbox.create({ ...PATIENT, metadata: { run: "7", seed: "none" }, envs: { TASK: "sort" } });
  const children = ["1", "2"].map((seed) => ({ metadata: { seed }, envVars: { SEED: seed } }));
  const [one, two] = await fork(parent, { metadata: { depth: "1" }, children });
  expect(await Promise.all([parent, one, two].map((each) => sh(each, "echo $TASK $SEED")))).toEqual([
    "sort",
    "sort 1",
    "sort 2",
  ]);
  expect((await two.getInfo()).metadata).toEqual({ run: "7", depth: "1", seed: "2" });
  await server.expect(400, "POST", `/sandboxes/${parent.sandboxId}/fork`, { count: 3, children });
  const patched = await server.expect(200, "PATCH", `/sandboxes/${one.sandboxId}/metadata`, {
    reward: "0.5",
    depth: null,
  });
  expect(patched).toEqual({ run: "7", seed: "1", reward: "0.5" });

  const samples = await one.getMetrics();
  await one.kill();
  await sh(two, "echo c >/proc/sysrq-trigger", { user: "root" }).catch(() => {});
  await expect.poll(() => idsOf("reason=guest_panic"), { timeout: 60_000 }).toEqual([two.sandboxId]);
  expect(await idsOf("")).toEqual([parent.sandboxId]);
  expect(await idsOf(`parentSandboxID=${parent.sandboxId}`)).toEqual([]);
  expect(await idsOf(`state=ended&template=base&parentSandboxID=${parent.sandboxId}`)).toHaveLength(2);
  expect(await idsOf("state=ended&metadata=reward%3D0.5")).toEqual([one.sandboxId]);
  expect(await idsOf("state=running,ended&search=REWARD")).toEqual([one.sandboxId]);

  const path = `/sandboxes/${one.sandboxId}`;
  await server.expect(404, "GET", path);
  expect(await server.expect(200, "GET", `${path}?includeEnded=true`)).toMatchObject({
    state: "ended",
    metadata: patched,
    termination: { reason: "killed" },
  });
  expect((await server.expect(200, "GET", `${path}/metrics?includeEnded=true`))[0].memTotal).toBe(samples[0].memTotal);
  expect(await server.expect(200, "GET", "/metrics")).toContain(
    "brood_sandbox_endings_total{reason=\"guest_panic\",team=\"default\"} 1",
  );
});

test("a descendant rolls back to any ancestor's snapshot and keeps its variables, but not to a sibling's", async () => {
  const root = await Sandbox.create(PATIENT);
  await startCounter(root, 10);
  const { snapshotId: early } = await root.createSnapshot();
  await addToCounter(root, 10);
  const { snapshotId: late } = await root.createSnapshot();
  const copy = await Sandbox.create(late, PATIENT);
  const [leaf, sibling] = await fork(copy, { children: [{ envVars: { SEED: "1" } }, {}] });
  const { snapshotId: foreign } = await sibling.createSnapshot();
  await Promise.all([root.kill(), copy.kill()]);
  // An ancestor is remembered for as long as any descendant is.
  await query(server, "update sandboxes set end_at = end_at - interval '2 days' where state = 'ended'");
  await server.expect(200, "POST", "/gc");

  const rollBack = (status, snapshotID) =>
    server.expect(status, "POST", `/sandboxes/${leaf.sandboxId}/rollback`, { snapshotID });
  expect((await rollBack(400, foreign)).message).toContain("nor an ancestor's");
  await rollBack(204, early);
  expect([await addToCounter(leaf, 1), await sh(leaf, "echo $SEED $E2B_SANDBOX_ID")]).toEqual([
    11,
    `1 ${leaf.sandboxId}`,
  ]);
  await leaf.pause();
  await rollBack(204, late);
  await leaf.connect(PATIENT);
  expect([await addToCounter(leaf, 1), await sh(leaf, "echo $SEED")]).toEqual([21, "1"]);

  const family = await server.expect(200, "GET", `/sandboxes/${sibling.sandboxId}/family`);
  const links = family.sandboxes.map((
    each,
  ) => [each.sandboxID, [each.state, each.sourceSandboxID, each.sourceSnapshotID]]);
  expect(Object.fromEntries(links)).toEqual({
    [root.sandboxId]: ["ended", undefined, undefined],
    [copy.sandboxId]: ["ended", root.sandboxId, late],
    [leaf.sandboxId]: ["running", copy.sandboxId, undefined],
    [sibling.sandboxId]: ["running", copy.sandboxId, undefined],
  });
  expect(family.snapshots.map(({ snapshotID }) => snapshotID)).toEqual([early, late, foreign]);
});
