import { expect, test } from "vitest";
import { readSettings } from "../../cli/read-settings.ts";
import { planSharing } from "../../cli/sharing.ts";
import { useServer } from "../support/server.ts";

const server = useServer();

test("a server on its own lists itself as the one node, and cannot be drained", async () => {
  const { body: { sandboxID, clientID } } = await server.request("POST", "/v2/sandboxes", { templateID: "base" });
  const { body: nodes } = await server.request("GET", "/nodes");
  expect(nodes).toMatchObject([{ id: clientID, status: "ready", sandboxCount: 1 }]);
  expect((await server.request("GET", `/nodes/${clientID}`)).body.metrics.allocatedCPU).toBeGreaterThan(0);
  expect((await server.request("GET", "/nodes/other")).status).toBe(404);
  expect((await server.request("POST", `/nodes/${clientID}/drain`)).status).toBe(409);
  expect((await server.request("GET", `/sandboxes/${sandboxID}`)).body.state).toBe("running");
});

test("only an admin sees the nodes", async () => {
  const { body: { key } } = await server.request("POST", "/api-keys", { name: "plain" });
  expect((await server.request("GET", "/nodes", undefined, { "X-API-Key": key })).status).toBe(403);
});

const STORE = { BROOD_S3_BUCKET: "bucket/a/b", BROOD_S3_ACCESS_KEY_ID: "id", BROOD_S3_SECRET_ACCESS_KEY: "secret" };
const CLUSTER = { ...STORE, DATABASE_URL: "postgres://db.example/brood", BROOD_API_KEY: "key" };
const plan = async (env) => planSharing(await readSettings({ env, warn() {} }), 8080);

test("it takes both a bucket and a shared database to make a cluster", async () => {
  expect(await plan({ DATABASE_URL: CLUSTER.DATABASE_URL })).toEqual({});
  expect(await plan(STORE)).toEqual({ store: expect.objectContaining({ bucket: "bucket", prefix: "a/b/" }) });
  expect((await plan({ ...CLUSTER, BROOD_LISTEN: "[2001:db8::1]:8080" })).nodeUrl).toBe("http://[2001:db8::1]:8080");
});

test("a role takes the place of keys", async () => {
  const env = { BROOD_S3_BUCKET: "bucket", BROOD_S3_USE_ROLE: "true", BROOD_S3_ADDRESSING: "virtual-host" };
  expect((await plan(env)).store).toMatchObject({ usesRole: true, addressing: "virtual-host" });
});

test.each([
  [{ BROOD_S3_BUCKET: "bucket" }, /no credentials/],
  [{ ...STORE, BROOD_S3_USE_ROLE: "true" }, /both a role and keys/],
  [{ BROOD_S3_ENDPOINT: "http://s3.example" }, /no bucket/],
  [{ ...STORE, BROOD_DRAIN_ON_STOP: "true" }, /are for a cluster/],
  [{ ...STORE, DATABASE_URL: CLUSTER.DATABASE_URL }, /the same key/],
  [{ ...CLUSTER, BROOD_LISTEN: ":8080" }, /where to reach/],
  [{ ...CLUSTER, BROOD_LEASE: "100ms" }, /too short/],
])("settings that do not fit together are refused (%#)", async (env, message) => {
  await expect(plan(env)).rejects.toThrow(message);
});
