/** Events, quotas and sleep, each seen through another node than the one that did the work. */
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { connectVia, createVia, describeVia, output, startCluster } from "../cluster/rig.ts";
import { followEvents } from "../support/event-stream.ts";

const SOON = { timeout: 90_000 };
const QUOTAS_SPREAD_MS = 6000;
let cluster;
beforeAll(async () => void (cluster = await startCluster()), 900_000);
afterAll(() => cluster[Symbol.asyncDispose]());

test("a stream goes on from its id on another node", async () => {
  const { a, b, c } = cluster;
  const first = await followEvents(a);
  const sandbox = await createVia(b, "base");
  await sandbox.pause();
  await expect.poll(first.changes, SOON).toEqual(["created", "paused"]);
  await (await connectVia(a, sandbox)).kill();
  const second = await followEvents(c, "", { "Last-Event-ID": first.events[0].position });
  await expect.poll(second.changes, SOON).toEqual(["paused", "resumed", "ended"]);
}, 600_000);

test("a quota holds for creates that race on three nodes", async () => {
  const { a, b, c } = cluster;
  const team = { "X-Team": "blue" };
  await a.expect(200, "PUT", "/teams/blue/quotas", { sandboxes: 2 });
  await sleep(QUOTAS_SPREAD_MS);
  const body = { templateID: "base", timeout: 600 };
  const answers = await Promise.all(
    [a, b, c, a, b, c].map((node) => node.request("POST", "/v2/sandboxes", body, team)),
  );
  expect(answers.map(({ status }) => status).sort()).toEqual([201, 201, 429, 429, 429, 429]);
  await b.expect(204, "DELETE", "/teams/blue");
}, 600_000);

test("a sandbox that is asleep wakes through any node", async () => {
  const { a, b, c } = cluster;
  const { sandboxID } = await a.expect(201, "POST", "/v2/sandboxes", {
    templateID: "base",
    timeout: 900,
    idleTimeout: 1,
  });
  const handles = [await connectVia(b, { sandboxId: sandboxID }), await connectVia(c, { sandboxId: sandboxID })];
  for (const [at, sandbox] of handles.entries()) {
    await expect.poll(async () => (await describeVia(a, sandbox)).asleep, SOON).toBe(true);
    expect(await output(sandbox, "echo >>/dev/shm/lines; wc -l </dev/shm/lines")).toBe(`${at + 1}`);
  }
}, 600_000);
