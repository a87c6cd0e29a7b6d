import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { broodWith } from "../cli/brood.ts";
import { query, vmsOf } from "../support/footprint.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { eventually, useServer } from "../support/server.ts";

const server = useServer({ BROOD_VOLUME_SIZE: "16MiB" });
const brood = broodWith(() => server.env);

/** A new team, and the means to call as it. */
async function teamWith(team, quotas) {
  const { key } = await server.expect(201, "POST", "/api-keys", { name: "ci", team });
  await server.expect(200, "PUT", `/teams/${team}/quotas`, quotas);
  const call = (method, path, body?) => server.request(method, path, body, { "X-API-Key": key });
  return { key, call, create: (body?) => call("POST", "/v2/sandboxes", { templateID: "base", ...body }) };
}

test("creates that race get only what the quota has left, and a refusal names the quota, the use and the limit", async () => {
  const { call, create } = await teamWith("racing", { sandboxes: 2, timeoutSeconds: 600 });
  const answers = await Promise.all([create(), create(), create(), create()]);
  expect(answers.map(({ status }) => status).sort()).toEqual([201, 201, 429, 429]);
  expect((await vmsOf(server)).size).toBe(2);
  const refused = await create();
  expect(refused.body).toMatchObject({
    error_code: "quota_exceeded",
    message: "The team's quota sandboxes is 2: it uses 2, and this needs 1 more",
  });
  expect(refused.headers.get("Should-Retry")).toBe("false");

  const [first, second] = answers.filter(({ status }) => status === 201).map(({ body }) =>
    `/sandboxes/${body.sandboxID}`
  );
  expect((await call("POST", `${first}/timeout`, { timeout: 601 })).body.message).toContain(
    "timeoutSeconds is 600: this asks for 601",
  );
  await call("POST", `${first}/pause`);
  const children = (await call("POST", `${second}/fork`, { count: 2 })).body;
  expect(children.map(({ error }) => error?.error_code).sort()).toEqual(["quota_exceeded", undefined]);
  await server.expect(200, "PUT", "/teams/racing/quotas", { memoryMB: 1200 });
  expect((await call("POST", `/v2${first}/connect`)).body.message).toContain(
    "memoryMB is 1200: it uses 1024, and this needs 512 more",
  );
  expect((await call("GET", "/teams/racing")).body.use).toMatchObject({
    sandboxes: 2,
    memoryMB: 1024,
    pausedSandboxes: 1,
    keys: 1,
  });
  await server.expect(204, "DELETE", "/teams/racing");
});

test("a team beyond its request rate is told to retry, and no other is held up", async () => {
  const { call } = await teamWith("hasty", { requestsPerSecond: 5 });
  const startedMs = Date.now();
  const answers = await Promise.all(Array.from({ length: 60 }, () => call("GET", "/templates/aliases/base")));
  const [allowed, refused] = [200, 429].map((status) => answers.filter((answer) => answer.status === status));
  expect(allowed.length).toBeGreaterThanOrEqual(5);
  expect(allowed.length).toBeLessThanOrEqual(5 * (2 + Math.floor((Date.now() - startedMs) / 1000)));
  expect([refused[0].headers.get("Retry-After"), refused[0].body.message]).toEqual([
    "1",
    expect.stringContaining("requestsPerSecond is 5"),
  ]);
  await server.expect(200, "GET", "/templates/aliases/base");
  await eventually(async () => expect((await call("GET", "/templates/aliases/base")).status).toBe(200));
});

test("an admin sees what a team stores and has used, acts for it, and deletes it whole", async () => {
  const { key, call } = await teamWith("hoarding", { storedBytes: 10 * 2 ** 20 });
  const sandbox = await Sandbox.create({ ...PATIENT, apiKey: key });
  const startedMs = Date.now();
  await sh(sandbox, "head -c 12M /dev/urandom >big; sync");
  await sandbox.createSnapshot({ name: "big" });
  await call("POST", "/volumes", { name: "data" });
  await call("POST", "/secrets", { name: "token", value: "hunter2" });

  const { largest } = await brood.json("df", "--json");
  expect(largest.find(({ name }) => name === "big")).toMatchObject({ kind: "snapshot", team: "hoarding" });
  expect(largest.find(({ name }) => name === "big").freeableBytes).toBeGreaterThan(24 * 2 ** 20);
  expect((await call("POST", `/sandboxes/${sandbox.sandboxId}/snapshots`)).body.message).toMatch(
    /storedBytes is 10485760: it stores \d{8}$/,
  );
  await sandbox.pause();
  const awakeSeconds = (Date.now() - startedMs) / 1000;
  await eventually(async () => {
    const { starts, gibSeconds } = (await call("GET", "/teams/hoarding/usage")).body;
    expect([starts, Math.abs(2 * gibSeconds - awakeSeconds) < 1.5]).toEqual([1, true]);
  });
  expect((await call("GET", "/teams/hoarding/metrics")).body[0]).toMatchObject({
    concurrentSandboxes: 1,
    sandboxStartRate: 1 / 900,
  });
  expect((await call("GET", "/teams/hoarding/metrics/max?metric=sandbox_start_rate")).body.value).toBe(0.2);

  expect(await brood.json("ls")).toEqual([]);
  expect(await brood.json("ls", "--all-teams")).toMatchObject([{ sandboxID: sandbox.sandboxId, teamID: "hoarding" }]);
  await brood("resume", "--team", "hoarding", sandbox.sandboxId);
  await server.expect(400, "DELETE", `/sandboxes/${sandbox.sandboxId}`, undefined, { "X-Team": "*" });
  await server.expect(403, "GET", "/v2/sandboxes", undefined, { "X-API-Key": key, "X-Team": "*" });
  expect(await server.expect(200, "GET", "/metrics")).toContain("brood_team_sandboxes{team=\"hoarding\"} 1");
  expect(server.output).toMatch(/"team":"hoarding".*"path":"\/v2\/sandboxes"/);
  await brood("team", "quota", "hoarding", "--vcpus", "8", "--stored", "none");
  expect((await brood.json("team", "ls")).find(({ teamID }) => teamID === "hoarding").quotas).toEqual({ vcpus: 8 });

  await brood("team", "rm", "--yes", "hoarding");
  expect((await call("GET", "/v2/sandboxes")).status).toBe(401);
  expect((await vmsOf(server)).size).toBe(0);
  expect((await brood.json("team", "ls")).map(({ teamID }) => teamID)).not.toContain("hoarding");
  await eventually(async () =>
    expect((await brood.json("df", "--json")).largest.map(({ team }) => team)).not.toContain("hoarding")
  );
  expect((await server.expect(200, "GET", "/events/admin?limit=1"))[0]).toMatchObject({
    type: "admin.team.deleted",
    eventData: { team_id: "hoarding", key_name: "root" },
  });
});

test("pruning empties the build cache, and harms no template", async () => {
  await query(
    server,
    "insert into build_cache (team_id, key, snapshot_id) select 'default', 'key', snapshot_id from builds limit 1",
  );
  await brood("gc", "--build-cache", "--unused-for", "1h");
  expect(await query(server, "select key from build_cache")).toHaveLength(1);
  await brood("gc", "--build-cache");
  expect(await query(server, "select key from build_cache")).toHaveLength(0);
  await (await Sandbox.create(PATIENT)).kill();
});
