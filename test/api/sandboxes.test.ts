import { AuthenticationError, Sandbox } from "e2b";
import { describe, expect, test } from "vitest";
import { vmsOf } from "../support/footprint.ts";
import { PATIENT } from "../support/guest.ts";
import { eventually, useServer } from "../support/server.ts";

const server = useServer({ BROOD_LOG_LEVEL: "debug" }, { killAfterEach: true });

const create = (fields = {}, headers = {}) =>
  server.request("POST", "/v2/sandboxes", { templateID: "base", ...fields }, headers);
const secondsLeft = async (id) =>
  (Date.parse((await server.request("GET", `/sandboxes/${id}`)).body.endAt) - Date.now()) / 1000;

describe("errors", () => {
  test.each([
    ["malformed JSON", "{\"templateID\": ", 400, /not valid JSON/],
    ["a missing field", {}, 400, /templateID/],
    ["an unknown field", { templateID: "base", timeoutMs: 5 }, 400, /timeoutMs/],
    ["a negative timeout", { templateID: "base", timeout: -1 }, 400, /timeout/],
    ["an unknown template", { templateID: "nope" }, 404, /"nope" was not found/],
    ["an unknown tag", { templateID: "base:nope" }, 404, /tag "nope"/],
    ["SQL as a template", { templateID: "' or 1=1 --" }, 404, /was not found/],
    ["volumes", { templateID: "base", volumeMounts: [{ name: "v", path: "/v" }] }, 400, /volume/],
    ["an egress proxy", { templateID: "base", network: { egressProxy: { address: "p" } } }, 400, /proxy's address/],
    ["header rules", { templateID: "base", network: { rules: { "*": [] } } }, 400, /rule's site/],
    [
      "a host mask with a line break",
      { templateID: "base", network: { maskRequestHost: "a\r\nb: c" } },
      400,
      /maskRequestHost/,
    ],
    ["a variable named with =", { templateID: "base", envVars: { "A=B": "c" } }, 400, /envVars.*"="/],
    [
      "waking with no memory",
      { templateID: "base", autoPause: true, autoPauseMemory: false, autoResume: { enabled: true } },
      400,
      /autoResume/,
    ],
    ["too much metadata", { templateID: "base", metadata: entries(100, 1000) }, 400, /metadata.*64 KiB/],
    ["too many variables", { templateID: "base", envVars: entries(300, 1000) }, 400, /envVars.*256 KiB/],
    ["a huge body", { templateID: "base", metadata: entries(200, 6000) }, 413, /1 MiB/],
  ])("%s is refused by name", async (_, body, code, message) => {
    const answer = await server.request("POST", "/v2/sandboxes", body);
    expect(answer.body).toMatchObject({
      code,
      message: expect.stringMatching(message),
      requestID: answer.headers.get("X-Request-Id"),
    });
    expect([answer.status, answer.headers.get("Should-Retry")]).toEqual([code, "false"]);
    expect((await vmsOf(server)).size).toBe(0);
  });

  test("a wrong or missing key gets a 401", async () => {
    await expect(Sandbox.create({ apiKey: "e2b_0000" })).rejects.toThrow(AuthenticationError);
    expect((await create({}, { "X-API-Key": `${server.apiKey}0` })).body).toMatchObject({
      code: 401,
      message: /not valid/,
    });
    expect((await create({}, { "X-API-Key": "" })).body).toMatchObject({ code: 401, message: /X-API-Key/ });
  });

  test.each(["nextToken=zzz", "metadata=a%3D%25zz%25", "metadata=a%3D%252500", "limit=0", "state=dead"])(
    "listing with %s is a 400",
    async (query) => {
      expect((await server.request("GET", `/v2/sandboxes?${query}`)).body.code).toBe(400);
    },
  );
});

test("both generations of create and connect name the domain, and connect never shortens a deadline", async () => {
  const domain = `brood.localhost:${new URL(server.url).port}`;
  const old = await server.request("POST", "/sandboxes", { templateID: "base", timeout: 600, secure: false });
  expect([old.status, old.body.domain, old.body.envdAccessToken]).toEqual([201, domain, undefined]);
  const { body: { sandboxID, ...created } } = await create({ timeout: 600, mcp: {} });
  expect(created).toMatchObject({ domain, alias: "base", envdAccessToken: expect.stringMatching(/^\w{40}$/) });

  for (const [prefix, timeout, expected] of [["", 5, 600], ["/v2", 5, 600], ["", 900, 900], ["/v2", 1200, 1200]]) {
    const { status, body } = await server.request("POST", `${prefix}/sandboxes/${sandboxID}/connect`, { timeout });
    expect([status, body]).toEqual([200, { sandboxID, ...created }]);
    expect(await secondsLeft(sandboxID)).toBeCloseTo(expected, -2);
  }
  for (const [route, body, expected] of [
    ["timeout", { timeout: 200 }, 200],
    ["refreshes", { duration: 10 }, 200],
    ["refreshes", { duration: 500 }, 500],
  ]) {
    expect((await server.request("POST", `/sandboxes/${sandboxID}/${route}`, body)).status).toBe(204);
    expect(await secondsLeft(sandboxID)).toBeCloseTo(expected, -2);
  }
});

test("lists are filtered and paged", async () => {
  const awkward = { "a b": "c&d=%20+é😀'\"" };
  const made = [];
  for (const metadata of [awkward, { ...awkward, n: "2" }, { n: "3" }]) {
    made.push(await Sandbox.create({ ...PATIENT, metadata }));
  }
  await made[1].pause();
  const [a, b, c] = made.map((sbx) => sbx.sandboxId);
  async function listed(options) {
    const ids = [];
    for (const pages = Sandbox.list({ limit: 1, ...options }); pages.hasNext;) ids.push(...await pages.nextItems());
    return ids.map((item) => item.sandboxId);
  }
  expect(await listed({})).toEqual([c, b, a]);
  expect(await listed({ order: "asc" })).toEqual([a, b, c]);
  expect(await listed({ query: { metadata: awkward } })).toEqual([b, a]);
  expect(await listed({ query: { metadata: awkward, state: ["running"] } })).toEqual([a]);
  expect(await listed({ query: { state: ["paused"] } })).toEqual([b]);
  expect(await listed({ query: { startedAfter: (await made[1].getInfo()).startedAt } })).toEqual([c, b]);
  expect(await listed({ query: { template: "base" } })).toEqual([c, b, a]);
  expect(await listed({ query: { template: "other" } })).toEqual([]);
  expect((await server.request("GET", "/sandboxes")).body.map((item) => item.sandboxID)).toEqual([a, c]);
});

test("an Idempotency-Key makes one sandbox, however often and however soon it is repeated", async () => {
  const key = { "Idempotency-Key": "run-1" };
  const answers = await Promise.all(
    [{ a: "1", b: "2" }, { b: "2", a: "1" }].map((metadata) => create({ metadata }, key)),
  );
  expect(answers.map(({ status, body }) => [status, body])).toEqual(Array(2).fill([201, answers[0].body]));
  expect((await vmsOf(server)).size).toBe(1);
  expect((await create({ timeout: 9 }, key)).body).toMatchObject({
    code: 409,
    error_code: "idempotency_request_mismatch",
  });
});

test("metrics and logs tell of a sandbox", async () => {
  const sbx = await Sandbox.create(PATIENT);
  const [metric] = await eventually(async () => {
    const metrics = await sbx.getMetrics();
    expect(metrics).not.toEqual([]);
    return metrics;
  });
  expect(metric.memUsed).toBeGreaterThan(2 ** 20);
  expect(metric.memTotal).toBeLessThan(512 * 2 ** 20);
  expect(await sbx.getMetrics({ start: new Date(0), end: new Date(1000) })).toEqual([]);
  const many = await server.request("GET", `/sandboxes/metrics?sandbox_ids=${sbx.sandboxId},absent`);
  expect(Object.keys(many.body.sandboxes)).toEqual([sbx.sandboxId]);

  await sbx.pause();
  await sbx.kill();
  const { body: v1 } = await server.request("GET", `/sandboxes/${sbx.sandboxId}/logs`);
  expect(v1.logs.map(({ line }) => JSON.parse(line).message)).toEqual(["Created from base", "Paused", "Ended: killed"]);
  const { body: v2 } = await server.request(
    "GET",
    `/v2/sandboxes/${sbx.sandboxId}/logs?direction=backward&search=ed&limit=2`,
  );
  expect(v2.logs.map(({ message }) => message)).toEqual(["Ended: killed", "Paused"]);
});

test("Prometheus sees latency by operation and phase, states, pools and memory", async () => {
  await create();
  const { body } = await server.request("GET", "/metrics");
  expect(body).toMatch(/^brood_request_duration_seconds_count\{operation="POST \/v2\/sandboxes",status="201"\} [1-9]/m);
  expect(body).toMatch(
    /^brood_phase_duration_seconds_count\{operation="POST \/v2\/sandboxes",phase="handshake"\} [1-9]/m,
  );
  expect(body).toMatch(/^brood_sandboxes\{state="running"\} 1$/m);
  for (const name of [
    "vm_memory_bytes{kind=\"owned\"}",
    "vm_memory_bytes{kind=\"shared\"}",
    "snapshot_cache_bytes",
    "disk_bytes{kind=\"layers\"}",
  ]) {
    expect(Number(body.split(`\nbrood_${name} `)[1].split("\n")[0]), name).toBeGreaterThan(2 ** 20);
  }
});

test("the log is JSON, carries request ids, and holds no secret", async () => {
  const { body, headers } = await create({ envVars: { TOKEN: "hunter2" }, network: { allowPublicTraffic: false } });
  await server.request("GET", `/sandboxes/${body.sandboxID}?signature=hunter2`);
  await server.request("DELETE", `/sandboxes/${body.sandboxID}`);
  await eventually(() => expect(server.output).toContain(`"sandboxId":"${body.sandboxID}"`));
  const lines = server.output.split("\n").filter((line) => line.startsWith("{")).map((line) => JSON.parse(line));
  expect(lines).toContainEqual(expect.objectContaining({ requestId: headers.get("X-Request-Id"), status: 201 }));
  for (const secret of [server.apiKey, body.envdAccessToken, body.trafficAccessToken, "hunter2"]) {
    expect(server.output).not.toContain(secret);
  }
});

function entries(count, valueLength) {
  return Object.fromEntries(Array.from({ length: count }, (_, i) => [`K${i}`, "x".repeat(valueLength)]));
}
