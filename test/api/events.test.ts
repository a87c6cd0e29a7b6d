import { Sandbox } from "e2b";
import { createHash } from "node:crypto";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { signatureOf } from "../../api/events/courier.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { broodWith } from "../cli/brood.ts";
import { followEvents } from "../support/event-stream.ts";
import { query } from "../support/footprint.ts";
import { PATIENT } from "../support/guest.ts";
import { eventually, useServer } from "../support/server.ts";

const SOON = { timeout: 60_000 };
const traces = [];
const collector = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
  traces.push(Buffer.from(await request.arrayBuffer()));
  return new Response();
});
afterAll(() => collector.shutdown());

const server = useServer(
  {
    BROOD_ALLOWED_RANGES: "127.0.0.2",
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.addr.port}`,
    OTEL_BSP_SCHEDULE_DELAY: "200",
  },
  { killAfterEach: true },
);
const brood = broodWith(() => server.env);

/** A webhook for kills, and what it receives. */
async function receiver(answer) {
  const requests = [];
  const closing = new AbortController();
  const { addr } = Deno.serve(
    { hostname: "127.0.0.2", port: 0, signal: closing.signal, onListen() {} },
    async (request) => {
      requests.push({ headers: Object.fromEntries(request.headers), body: await request.text() });
      return answer(requests.length);
    },
  );
  const settings = {
    name: "ci",
    url: `http://127.0.0.2:${addr.port}/hook`,
    events: ["sandbox.lifecycle.killed"],
    signatureSecret: "shh",
  };
  const path = `/events/webhooks/${(await server.expect(201, "POST", "/events/webhooks", settings)).id}`;
  onTestFinished(async () => {
    await server.expect(200, "DELETE", path);
    closing.abort();
  });
  return { requests, path };
}

test("each change is one event, in the list and in a stream that resumes after a restart", async () => {
  const stream = await followEvents(server);
  const sandbox = await Sandbox.create({ ...PATIENT, metadata: { run: "7" } });
  await sandbox.setTimeout(600_000);
  await sandbox.createSnapshot({ name: "early" });
  await sandbox.pause();
  await expect.poll(stream.changes, SOON).toEqual(["created", "updated", "snapshot_taken", "paused"]);
  await server.stop("SIGKILL");
  await server.start();
  await sandbox.connect(PATIENT);
  await sandbox.kill();
  const resumed = await followEvents(server, "", { "Last-Event-ID": stream.events[2].position });
  await expect.poll(resumed.changes, SOON).toEqual(["paused", "resumed", "ended"]);

  const listed = await server.expect(200, "GET", `/events/sandboxes/${sandbox.sandboxId}?orderAsc=true`);
  expect(listed.map(({ type }) => type.split(".")[2])).toEqual([
    "created",
    "updated",
    "checkpointed",
    "paused",
    "resumed",
    "killed",
  ]);
  expect(listed[0].eventData).toMatchObject({
    sandbox_metadata: { run: "7" },
    key_name: "root",
    phases_ms: { handshake: expect.any(Number) },
  });
  expect(listed[5].eventData).toMatchObject({ kill_reason: "request", execution: { memory_mb: 512 } });
  expect(listed[4].sandboxExecutionId).not.toBe(listed[0].sandboxExecutionId);
  const types = "types=sandbox.lifecycle.paused&types=sandbox.lifecycle.created";
  expect(await server.expect(200, "GET", `/events/sandboxes?${types}&offset=1`)).toEqual([listed[0]]);
  expect((await brood("events", "--json")).split("\n").map((line) => JSON.parse(line).id)).toEqual(
    listed.map(({ id }) => id),
  );
});

test("a change whose event cannot be written does not happen", async () => {
  const sandbox = await Sandbox.create(PATIENT);
  await query(server, "alter table events add constraint refuse check (false) not valid");
  const statuses = await Array.fromAsync(
    ["pause", "snapshots"],
    async (action) => (await server.request("POST", `/sandboxes/${sandbox.sandboxId}/${action}`)).status,
  );
  await query(server, "alter table events drop constraint refuse");
  expect([statuses, (await sandbox.getInfo()).state]).toEqual([[500, 500], "running"]);
  expect(await server.expect(200, "GET", `/snapshots?sandboxID=${sandbox.sandboxId}`)).toEqual([]);
});

test("the stream does not pass an event that commits late", async () => {
  const stream = await followEvents(server);
  const insert = (name) => `insert into events (type, data) values ('admin.${name}', '{"message": ""}')`;
  const slow = query(server, `${insert("slow")}; select pg_sleep(2)`);
  await eventually(async () =>
    expect(await query(server, "select 1 from pg_stat_activity where wait_event = 'PgSleep'")).toHaveLength(1)
  );
  await Promise.all([query(server, insert("quick")), slow]);
  await expect.poll(() => stream.changes().sort(), SOON).toEqual(["admin.quick", "admin.slow"]);
});

test("a team's stream has neither admins' actions nor other teams' events, and ends with its key", async () => {
  const command = brood.start(["events", "--follow", "--json"]);
  await command.shows(/sandbox.lifecycle/);
  const { id, key } = await server.expect(201, "POST", "/api-keys", { name: "ci", team: "red" });
  const stream = await followEvents(server, "after=0", { "X-API-Key": key });
  await (await Sandbox.create({ ...PATIENT, apiKey: key })).kill();
  await expect.poll(stream.changes, SOON).toEqual(["created", "ended"]);
  await server.expect(204, "DELETE", `/api-keys/${id}`);
  await stream.ended;
  await command.shows(/admin.key.revoked.*"key_name":"root"/);
  command.signal("SIGTERM");
});

test("a webhook gets a signed event, again after a failure and a crash, whatever a dead one does", async () => {
  expect(signatureOf("s", "{}")).toBe("20K7jJGyoJBULG3JejR3sgao028nqWw/BmRa+n3Gac8");
  const dead = await receiver(() => new Promise(() => {}));
  const { requests, path } = await receiver((count) =>
    count < 3 ? new Response("later\0", { status: 503 }) : new Response()
  );
  const sandbox = await Sandbox.create(PATIENT);
  await sandbox.kill();
  const attempts = async (path) => (await server.expect(200, "GET", `${path}/deliveries`)).data[0]?.attempts ?? [];
  await expect.poll(() => attempts(path), SOON).toHaveLength(2);
  expect([dead.requests.length, await attempts(dead.path)]).toEqual([1, []]);
  await server.stop("SIGKILL");
  await server.start();
  await expect.poll(async () => (await attempts(path)).map(({ status }) => status), SOON).toEqual([
    "failed",
    "failed",
    "success",
  ]);
  await expect.poll(() => dead.requests.length, SOON).toBe(2);

  const { headers, body } = requests[2];
  expect(`${headers["e2b-signature"]}=`).toBe(createHash("sha256").update(`shh${body}`).digest("base64"));
  expect(JSON.parse(body)).toMatchObject({
    sandbox_id: sandbox.sandboxId,
    event_label: "killed",
    event_data: { kill_reason: "request" },
  });
  expect(new Set(requests.map(({ headers }) => headers["e2b-delivery-id"])).size).toBe(3);
  expect((await attempts(path))[0]).toMatchObject({
    errorClass: "http_error",
    responseHttpStatusCode: 503,
    requestBody: body,
  });
  expect(await server.expect(200, "GET", `${path}/stats`)).toMatchObject({ total: 3, failed: 2 });
  expect(JSON.stringify(await brood.json("webhook", "ls"))).not.toContain("shh");
});

test("a webhook cannot aim at a denied address, outright or by a name", async () => {
  const { path } = await receiver(() => new Response());
  for (const host of ["127.0.0.1", "[::1]", "2130706433"]) {
    await server.expect(403, "PATCH", path, { url: `http://${host}:${collector.addr.port}` });
  }
  await server.expect(400, "PATCH", path, { url: "file:///etc/passwd" });
  await server.expect(200, "PATCH", path, { url: `http://localhost:${collector.addr.port}` });
  await (await Sandbox.create(PATIENT)).kill();
  await eventually(async () => {
    const { data } = await server.expect(200, "GET", `${path}/deliveries?deliveryStatus=failed`);
    expect(data[0].attempts[0]).toMatchObject({
      errorClass: "request_error",
      errorMessage: expect.stringContaining("denies"),
    });
  });
});

test("a request's phases reach OpenTelemetry, in its client's trace", async () => {
  const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";
  await server.expect(
    201,
    "POST",
    "/v2/sandboxes",
    { templateID: "base" },
    { traceparent: `00-${traceId}-00f067aa0ba902b7-01` },
  );
  await eventually(() => {
    const sent = String(traces.find((body) => body.includes(traceId, "hex")));
    for (const name of ["POST /v2/sandboxes", "lookup", "handshake", "commit"]) expect(sent).toContain(name);
  });
});

test("events expire", async () => {
  await server.stop();
  server.settings.BROOD_EVENT_RETENTION = "1s";
  await server.start();
  await expect.poll(() => server.expect(200, "GET", "/events/sandboxes"), SOON).toEqual([]);
});

test("Prometheus takes the alerts and the dashboard's queries, and they and the manual name the metrics that exist", async () => {
  const [alerts, dashboard, manual] = [
    "infra/monitoring/alerts.yaml",
    "infra/monitoring/dashboard.json",
    "docs/monitoring.md",
  ]
    .map((path) => Deno.readTextFileSync(packageFile(path)));
  const rules = JSON.parse(dashboard).panels.flatMap(({ targets }) => targets)
    .map(({ expr }, at) => ({ record: `panel${at}`, expr: expr.replaceAll("$__rate_interval", "1m") }));
  const file = `${server.dataDir}/rules.yaml`;
  for (const text of [alerts, JSON.stringify({ groups: [{ name: "dashboard", rules }] })]) {
    await Deno.writeTextFile(file, text);
    expect(await run(["promtool", "check", "rules", file])).toContain("SUCCESS");
  }
  const namesIn = (text) => new Set(text.match(/brood_\w+/g).map((name) => name.replace(/_(bucket|sum|count)$/, "")));
  const served = namesIn(await server.expect(200, "GET", "/metrics"));
  expect(namesIn(alerts + dashboard).difference(served)).toEqual(new Set());
  expect(namesIn(manual)).toEqual(served);
});
