import { OpenAPIHono } from "@hono/zod-openapi";
import { HTTPException } from "hono/http-exception";
import { describe, expect, test } from "vitest";
import * as routes from "../../openapi/generated/routes.ts";

/** Serves one route, answering with what its validators made of the request. */
async function validated(route, path, init = {}) {
  const app = new OpenAPIHono();
  app.onError((error, c) => c.text(error.message, error instanceof HTTPException ? error.status : 500));
  app.openapi(
    route,
    (c) => c.json({ json: c.req.valid("json"), query: c.req.valid("query"), header: c.req.valid("header") }),
  );
  const response = await app.request(path, { method: route.method.toUpperCase(), ...init });
  return response.ok ? await response.json() : { status: response.status, text: await response.text() };
}

const create = (fields, headers = {}) =>
  validated(routes.createSandboxV2Route, "/v2/sandboxes", {
    body: JSON.stringify({ templateID: "base", ...fields }),
    headers,
  });
const refusal = (cause) => ({ status: 400, text: expect.stringContaining(cause) });

describe("an optional body", () => {
  test.each([
    ["absent", {}],
    ["empty, with a content type", { headers: { "Content-Type": "application/json" }, body: "" }],
    ["sent by curl -d", { headers: { "Content-Type": "application/x-www-form-urlencoded" }, body: "{}" }],
  ])("gets its defaults when %s", async (_name, init) => {
    expect((await validated(routes.forkSandboxRoute, "/sandboxes/a/fork", init)).json).toEqual({ timeout: 300 });
  });
});

test("a required body that is absent is refused by its missing field", async () => {
  expect(await validated(routes.createSandboxV2Route, "/v2/sandboxes")).toEqual(refusal("templateID"));
});

test("malformed JSON is refused without being quoted", async () => {
  const answer = await validated(routes.createSandboxV2Route, "/v2/sandboxes", { body: `{"password": hunter2}` });
  expect(answer).toEqual(refusal("not valid JSON"));
  expect(answer.text).not.toContain("hunter2");
});

test.each([
  ["an unknown field", { tiemout: 5 }, "tiemout"],
  ["an unknown network field", { network: { allowIn: [] } }, "allowIn"],
  ["metadata that is not text", { metadata: { a: 1 } }, "metadata"],
  [
    "too much metadata",
    { metadata: Object.fromEntries(Array.from({ length: 257 }, (_, i) => [i, ""])) },
    "256 entries",
  ],
  [
    "too many variables",
    { envVars: Object.fromEntries(Array.from({ length: 1025 }, (_, i) => [`V${i}`, ""])) },
    "1024 entries",
  ],
  ["a long metadata key", { metadata: { ["k".repeat(257)]: "" } }, "256 characters"],
  ["a variable named with =", { envVars: { "A=B": "" } }, "1 to 1024 characters"],
  ["a NUL in a value", { envVars: { A: "x\0" } }, "envVars.A holds a NUL"],
  ["a NUL in a key", { metadata: { "\0": "" } }, "metadata holds a NUL"],
  ["a lone surrogate", { metadata: { a: "\ud800" } }, "surrogate"],
  ["a key that zod would drop", { metadata: JSON.parse(`{"__proto__": "x"}`) }, "__proto__"],
  ["deep nesting", { mcp: JSON.parse(`${`{"a":`.repeat(40)}1${"}".repeat(40)}`) }, "32 levels"],
  ["a negative timeout", { timeout: -1 }, "timeout"],
])("create refuses %s", async (_name, fields, cause) => {
  expect(await create(fields)).toEqual(refusal(cause));
});

test.each([
  ["count", routes.forkSandboxRoute, "/sandboxes/a/fork", { count: 101 }],
  ["timeout", routes.setSandboxTimeoutRoute, "/sandboxes/a/timeout", { timeout: 3650 * 86_400 + 1 }],
  ["cpuCount", routes.requestTemplateBuildRoute, "/v3/templates", { name: "a", cpuCount: 33 }],
  ["steps", routes.startTemplateBuildRoute, `/v2/templates/a/builds/${crypto.randomUUID()}`, {
    steps: Array(1001).fill({ type: "RUN" }),
  }],
])("%s is refused just past its limit", async (field, route, path, body) => {
  expect(await validated(route, path, { body: JSON.stringify(body) })).toEqual(refusal(field));
});

test("create keeps text as it was sent, and reads Idempotency-Key in any case", async () => {
  const metadata = { "a b": "c&d 🐣\n" };
  expect(await create({ metadata }, { "idempotency-key": "k-1" })).toEqual({
    json: { templateID: "base", timeout: 300, metadata },
    header: { "Idempotency-Key": "k-1" },
  });
});

test.each([
  ["", undefined],
  ["state=running", ["running"]],
  ["state=running,paused", ["running", "paused"]],
  ["state=running&state=paused", ["running", "paused"]],
])("the list reads ?%s", async (query, state) => {
  expect((await validated(routes.listSandboxesV2Route, `/v2/sandboxes?${query}`)).query)
    .toEqual({ state, limit: 100, order: "desc" });
});

test("times may carry an offset, as Python writes them", async () => {
  const { query } = await validated(
    routes.listSandboxesV2Route,
    "/v2/sandboxes?startedAfter=2026-01-02T03:04:05%2B00:00",
  );
  expect(query.startedAfter).toBe("2026-01-02T03:04:05+00:00");
});

test("a NUL in a path or a query is refused", async () => {
  expect(await validated(routes.getSandboxRoute, "/sandboxes/a%00")).toEqual(refusal("NUL"));
  expect(await validated(routes.forkSandboxRoute, "/sandboxes/a%00/fork")).toEqual(refusal("NUL"));
  expect(await validated(routes.listSnapshotsRoute, "/snapshots?name=%00")).toEqual(refusal("NUL"));
});
