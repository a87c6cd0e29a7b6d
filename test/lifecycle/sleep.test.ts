import { Sandbox } from "e2b";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { query, vmsOf } from "../support/footprint.ts";
import { addToCounter, forkAll, PATIENT, sh, startCounter } from "../support/guest.ts";
import { eventually, useServer } from "../support/server.ts";

const server = useServer(
  { BROOD_IDLE_TIMEOUT: "1s", BROOD_PAUSED_RETENTION: "2h", BROOD_MAX_PAUSED_RETENTION: "30d" },
  { killAfterEach: true },
);

const detailOf = ({ sandboxId }) => server.expect(200, "GET", `/sandboxes/${sandboxId}?includeEnded=true`);
const fallsAsleep = (...sandboxes) =>
  eventually(async () => {
    for (const sandbox of sandboxes) expect((await detailOf(sandbox)).asleep).toBe(true);
  });
const listed = async (state) => (await server.expect(200, "GET", `/v2/sandboxes?state=${state}`)).length;

test("an idle sandbox gives up its VM unseen, and its next request wakes it with the same deadline", async () => {
  const sandbox = await Sandbox.create(PATIENT);
  await startCounter(sandbox, 40);
  await sandbox.files.write("note", "kept");
  const { endAt } = await sandbox.getInfo();
  await fallsAsleep(sandbox);
  await eventually(async () => expect((await vmsOf(server)).size).toBe(0));
  expect(await sandbox.getInfo()).toMatchObject({ state: "running", endAt });
  expect([await listed("running"), await listed("paused")]).toEqual([1, 0]);
  await server.expect(409, "POST", `/sandboxes/${sandbox.sandboxId}/resume`);

  await server.stop();
  await server.start();
  const [child] = await forkAll(sandbox, 1);
  expect(await Promise.all([addToCounter(sandbox, 2), addToCounter(child, 3)])).toEqual([42, 43]);
  expect((await sandbox.getInfo()).endAt).toEqual(endAt);

  await fallsAsleep(sandbox, child);
  expect(await child.isRunning()).toBe(true);
  const link = new URL(await sandbox.downloadUrl("note", { useSignatureExpiration: 60 }));
  expect(await (await fetch(server.url + link.pathname + link.search)).text()).toBe("kept");
});

test("work, a client or an idle timeout of 0 keeps a sandbox awake. Asleep, it obeys its deadline and a pause", async () => {
  const create = (options) => Sandbox.create({ ...PATIENT, ...options });
  const [busy, watched, killed, kept, paused] = await Promise.all(
    [{}, {}, {}, { lifecycle: { onTimeout: "pause" } }, {}].map(create),
  );
  const never = await server.expect(201, "POST", "/v2/sandboxes", { templateID: "base", idleTimeout: 0 });
  const work = "timeout 100 sh -c 'while :; do sleep 0.2; done'";
  await (await busy.commands.run(work, { background: true, timeoutMs: 0 })).disconnect();
  await watched.commands.run("sleep 1000", { background: true, timeoutMs: 0 });
  await fallsAsleep(killed, kept, paused);
  await Promise.all([killed.setTimeout(1000), kept.setTimeout(1000), paused.pause()]);
  await sleep(11_000);

  expect((await detailOf(killed)).termination.reason).toBe("timed_out");
  expect([(await detailOf(kept)).state, (await detailOf(paused)).state]).toEqual(["paused", "paused"]);
  expect(await paused.isRunning()).toBe(false);
  expect([...(await vmsOf(server)).keys()].sort()).toEqual([busy.sandboxId, watched.sandboxId, never.sandboxID].sort());
});

test("a paused sandbox ends when its retention time is over, which the operator bounds", async () => {
  const create = (pausedRetentionSeconds) =>
    server.request("POST", "/v2/sandboxes", { templateID: "base", pausedRetentionSeconds });
  expect((await create(31 * 86_400)).body.message).toContain("at most 2592000");
  const [usual, longest] = await Promise.all(
    [undefined, null].map(async (asked) => ({ sandboxId: (await create(asked)).body.sandboxID })),
  );
  expect(await detailOf(usual)).toMatchObject({ pausedRetentionSeconds: 7200, expiresAt: null });
  expect((await detailOf(longest)).pausedRetentionSeconds).toBe(2_592_000);

  for (const { sandboxId } of [usual, longest]) await server.expect(204, "POST", `/sandboxes/${sandboxId}/pause`);
  const { endAt, expiresAt } = await detailOf(usual);
  expect(Date.parse(expiresAt) - Date.parse(endAt)).toBe(7_200_000);
  await query(server, "update sandboxes set end_at = end_at - interval '3 hours' where state = 'paused'");
  await server.expect(204, "PUT", `/sandboxes/${longest.sandboxId}/paused-retention`, { pausedRetentionSeconds: 3600 });
  await server.expect(200, "POST", "/gc");
  expect((await detailOf(usual)).termination.reason).toBe("expired");
  expect(Date.parse((await detailOf(longest)).expiresAt) - Date.now()).toBeGreaterThan(3_500_000);
});

test("a strict pause refuses a guest whose daemon is silent, and leaves it running", async () => {
  const { sandboxID } = await server.expect(201, "POST", "/v2/sandboxes", { templateID: "base", idleTimeout: 0 });
  const sandbox = await Sandbox.connect(sandboxID, PATIENT);
  const pause = () => server.request("POST", `/sandboxes/${sandboxID}/pause`, { requireHealthyGuest: true });
  await sh(sandbox, "envd=$PPID; (sleep 1; kill -STOP $envd; sleep 9; kill -CONT $envd) >/dev/null 2>&1 &", {
    user: "root",
  });
  await sleep(3000);
  expect((await pause()).body).toMatchObject({ code: 503, error_code: "guest_unresponsive" });
  expect(await sh(sandbox, "echo back")).toBe("back");
  expect((await pause()).status).toBe(204);
});
