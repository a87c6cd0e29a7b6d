import { beforeAll, expect, onTestFinished, test } from "vitest";
import { createApp } from "../../api/http/app.ts";
import spec from "../../openapi/generated/openapi.json" with { type: "json" };
import { query } from "../support/footprint.ts";
import { useServer } from "../support/server.ts";

const server = useServer({ BROOD_VOLUME_SIZE: "16MiB" });
const keys = {};
const own = {};

const as = (team, method, path, body?, headers = {}) =>
  server.request(method, path, body, { "X-API-Key": keys[team].key, ...headers });

/** On the denied loopback, so that nothing is ever pulled or pushed. */
const IMAGE = "127.0.0.1:1/secret:latest";
const WEBHOOK = {
  name: "secret",
  url: "http://hook.invalid",
  events: ["sandbox.lifecycle.killed"],
  signatureSecret: "s",
};
const ONCE = { "Idempotency-Key": "once" };

beforeAll(async () => {
  for (const team of ["red", "blue"]) {
    keys[team] = (await server.request("POST", "/api-keys", { name: "ci", team })).body;
  }
  own.sandboxID =
    (await as("red", "POST", "/v2/sandboxes", { templateID: "base", timeout: 3600 }, ONCE)).body.sandboxID;
  own.volumeID = (await as("red", "POST", "/volumes", { name: "secret" })).body.volumeID;
  own.secretID = (await as("red", "POST", "/secrets", { name: "secret", value: "hunter2" })).body.secretID;
  await as("red", "POST", "/v3/templates", { name: "secret-unbuilt" });
  await as("red", "POST", `/sandboxes/${own.sandboxID}/snapshots`, { name: "secret" });
  const { templateID, buildID } = (await as("red", "GET", "/templates/secret")).body;
  Object.assign(own, {
    templateID,
    buildID,
    alias: templateID,
    snapshotID: templateID,
    hash: "abc",
    apiKeyID: keys.red.id,
    nodeID: "any",
    teamID: "red",
    webhookID: (await as("red", "POST", "/events/webhooks", { ...WEBHOOK, enabled: false })).body.id,
  });
});

/** Valid bodies, so that a refusal is for the key and not for the request. */
const bodies = () => ({
  createSandbox: { templateID: own.templateID },
  createSandboxV2: { templateID: "red/secret" },
  connectSandbox: { timeout: 5 },
  setSandboxTimeout: { timeout: 1 },
  rollbackSandbox: { snapshotID: "red/secret" },
  assignTemplateTags: { target: own.templateID, tags: ["mine"] },
  deleteTemplateTags: { name: own.templateID, tags: ["default"] },
  updateTemplate: { public: true },
  updateTemplateV2: { public: true },
  pushTemplate: { image: IMAGE },
  startTemplateBuild: { fromTemplate: "base" },
  requestTemplateBuild: { name: "red/secret" },
  createColdSandbox: { image: IMAGE },
  createVolume: { name: "red/secret" },
  createSecret: { name: "red/secret", value: "mine" },
  updateSecret: { value: "mine" },
  setPausedRetention: { pausedRetentionSeconds: 3600 },
});

const OPEN = ["getHealth", "getOpenIdConfiguration", "getSigningKeys"];
/** These have tests of their own, in events.test.ts and the console's. */
const APART = ["streamEvents", "createSession"];
const ADMIN = /^\/(api-keys|secret-keys|nodes|gc|metrics|teams|storage|build-cache|events\/admin)/;
/** These look nothing up, and so refuse in other words than "not found". */
const REFUSALS = {
  createVolume: /Invalid request. name/,
  createSecret: /Invalid request. name/,
  createWebhook: /Invalid request. name/,
  deleteSession: /made with a key/,
  requestTemplateBuild: /names another team/,
  createColdSandbox: /does not pull from/,
  uploadTemplateFiles: /upload URL is not valid/,
};

const operations = Object.entries(spec.paths).flatMap(([path, item]) =>
  Object.entries(item).filter(([, { operationId }]) => operationId)
    .map(([method, { operationId }]) => ({ method: method.toUpperCase(), path, operationId }))
).filter(({ operationId }) => !OPEN.includes(operationId));

test.each(operations.filter(({ operationId }) => !APART.includes(operationId)))(
  "$method $path gives another team, or no key, nothing",
  async ({ method, path, operationId }) => {
    const queries = {
      listSandboxMetrics: `?sandbox_ids=${own.sandboxID}`,
      uploadTemplateFiles: "?token=guess",
      getTeamMetricMax: "?metric=sandbox_start_rate",
    };
    const url = path.replaceAll(/\{(\w+)\}/g, (_, name) => own[name] ?? "any") + (queries[operationId] ?? "");
    const body = method === "GET" ? undefined : bodies()[operationId] ?? {};
    const anonymous = await server.request(method, url, body, { "X-API-Key": "e2b_wrong" });
    expect(operationId === "uploadTemplateFiles" ? [401, 403] : [401]).toContain(anonymous.status);

    const answer = await as("blue", method, url, body);
    if (path.startsWith("/volumecontent")) expect(answer.status).toBe(401);
    else if (ADMIN.test(path)) expect(answer.status).toBe(403);
    else if (operationId in REFUSALS) expect(answer.body.message).toMatch(REFUSALS[operationId]);
    else if (method !== "GET" || (path.includes("{") && operationId !== "listSandboxEvents")) {
      expect(answer.body).toMatchObject({ code: 404, message: expect.stringMatching(/not found/) });
    } else {
      expect(answer.status).toBe(200);
      for (const id of [own.sandboxID, own.templateID, "secret"]) expect(JSON.stringify(answer.body)).not.toContain(id);
    }
  },
);

test("the app has no route that the spec lacks, but for its own reference and the one that nodes call", () => {
  const served = createApp({}).routes.filter(({ method }) => method !== "ALL")
    .map(({ method, path }) => `${method} ${path.replaceAll(/:(\w+)/g, "{$1}")}`);
  const unlisted = new Set(served).difference(new Set(operations.map(({ method, path }) => `${method} ${path}`)));
  expect([...unlisted]).toEqual([
    "GET /health",
    "GET /openapi.json",
    "GET /docs",
    ...["start.js", "swagger-ui.css", "swagger-ui-bundle.js"].map((name) => `GET /docs/${name}`),
    "GET /.well-known/openid-configuration",
    "GET /.well-known/jwks.json",
    "GET /console/assets/{version}/{name}",
    "GET /console/*",
    "POST /cluster/children",
  ]);
});

test("a team reaches nothing of another's through something of its own", async () => {
  const created = await as("blue", "POST", "/v2/sandboxes", { templateID: "base", timeout: 3600 }, ONCE);
  expect(created.status).toBe(201);
  expect(created.body.sandboxID).not.toBe(own.sandboxID);
  const sandbox = `/sandboxes/${created.body.sandboxID}`;
  const { templateID, buildID } = (await as("blue", "POST", "/v3/templates", { name: "mine" })).body;
  const builds = `/templates/${templateID}/builds`;
  for (const [status, ...call] of [
    [404, "POST", `${sandbox}/rollback`, { snapshotID: own.templateID }],
    [400, "POST", `${sandbox}/snapshots`, { name: "red/secret" }],
    [404, "GET", `${builds}/${own.buildID}/status`],
    [404, "GET", `${builds}/${own.buildID}/logs`],
    [404, "POST", `/v2${builds}/${own.buildID}`, { fromTemplate: "base" }],
    [404, "POST", `/v2${builds}/${buildID}`, { fromTemplate: own.templateID }],
    [400, "POST", "/v2/sandboxes", { templateID: "base", volumeMounts: [{ name: own.volumeID, path: "/v" }] }],
    [404, "POST", "/volumes", { name: "clone", fromVolume: own.volumeID }],
    [403, "GET", "/templates?teamID=red"],
    [204, "DELETE", sandbox],
  ]) {
    expect((await as("blue", ...call)).status, call.slice(0, 2).join(" ")).toBe(status);
  }
});

test("the template that one team has of an image serves no other", async () => {
  const rename = (name) => query(server, "update templates set name = $1 where id = $2", name, own.templateID);
  await rename(IMAGE);
  onTestFinished(() => rename("secret"));
  const start = (team) => as(team, "POST", "/sandboxes-cold", { image: IMAGE });
  const [owner, other] = [await start("red"), await start("blue")];
  expect([owner.status, other.status]).toEqual([201, 403]);
  await as("red", "DELETE", `/sandboxes/${owner.body.sandboxID}`);
});

test("the owner's sandbox and snapshot are untouched, and even an admin sees only its own team's", async () => {
  expect((await as("red", "GET", `/sandboxes/${own.sandboxID}`)).body.state).toBe("running");
  expect((await as("red", "GET", "/snapshots")).body).toMatchObject([{ snapshotID: "secret:default" }]);
  expect((await server.request("GET", `/sandboxes/${own.sandboxID}`)).status).toBe(404);
});

test("a public template can be used but not changed, and captures no bare name", async () => {
  expect((await as("red", "PATCH", "/v2/templates/secret", { public: true })).body).toEqual({ names: ["secret"] });
  expect((await as("blue", "POST", "/v2/sandboxes", { templateID: "secret" })).status).toBe(404);
  const { body } = await as("blue", "POST", "/v2/sandboxes", { templateID: "red/secret" });
  expect((await as("blue", "DELETE", `/sandboxes/${body.sandboxID}`)).status).toBe(204);
  for (const name of ["red%2Fsecret", "base"]) {
    expect((await as("blue", "DELETE", `/templates/${name}`)).status).toBe(403);
  }
});

test("tags are assigned, listed and removed, and the built-in templates are listed", async () => {
  const assigned = await as("red", "POST", "/templates/tags", { target: "secret", tags: ["v1.0", "stable"] });
  expect([assigned.status, assigned.body.buildID]).toEqual([201, own.buildID]);
  for (const tag of [":x", "x:"]) {
    expect((await as("red", "POST", "/templates/tags", { target: "secret", tags: [tag] })).status).toBe(400);
  }
  await as("red", "DELETE", "/templates/tags", { name: "secret", tags: ["stable"] });
  await as("red", "DELETE", "/templates/secret%3Adefault");
  expect((await as("red", "GET", "/templates/secret/tags")).body).toMatchObject([{
    tag: "v1.0",
    buildID: own.buildID,
  }]);

  const base = (await as("red", "GET", "/templates")).body.find(({ aliases }) => aliases.includes("base"));
  expect(base).toMatchObject({ buildStatus: "ready", memoryMB: 512, spawnCount: 1 });
  expect((await as("red", "GET", "/templates/aliases/base")).body).toEqual({
    templateID: base.templateID,
    public: true,
  });
  expect((await as("red", "GET", "/templates/aliases/absent")).status).toBe(404);
  await as("red", "DELETE", `/sandboxes/${own.sandboxID}`);
});

test("keys are stored hashed, listed without their secret, and dead once revoked", async () => {
  expect(JSON.stringify(await query(server, "select * from api_keys"))).not.toContain(keys.blue.key.slice(4));
  const listed = (await server.request("GET", "/api-keys")).body;
  expect(listed.map(({ team, key }) => [team, key])).toEqual([["red", undefined], ["blue", undefined]]);
  expect((await server.request("DELETE", `/api-keys/${keys.blue.id}`)).status).toBe(204);
  expect((await as("blue", "GET", "/v2/sandboxes")).status).toBe(401);
});
