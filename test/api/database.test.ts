/** A server on a `DATABASE_URL`, reached through a relay that can fail in chosen ways. */
import { Sandbox } from "e2b";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test } from "vitest";
import { openPrivatePostgres } from "../../api/db/private-postgres.ts";
import { createLogger } from "../../api/log.ts";
import { run } from "../../vmm/sys/run.ts";
import { vmsOf } from "../support/footprint.ts";
import { addToCounter, PATIENT, startCounter } from "../support/guest.ts";
import { eventually, seedDataDir, TestServer, useServer } from "../support/server.ts";

const cleanUp = new AsyncDisposableStack();
afterAll(() => cleanUp.disposeAsync());

const relay = { down: false, cutAt: undefined, loseAnswerTo: undefined, clients: new Set() };

function cut() {
  relay.down = true;
  for (const client of relay.clients) client.destroy();
}

const server = useServer(async () => {
  const [dataDir, elsewhere] = await Promise.all([0, 1].map(() => Deno.makeTempDir({ prefix: "brood-" })));
  cleanUp.defer(() => run(["rm", "-rf", elsewhere]));
  await seedDataDir(server.dataDir = dataDir);
  await Deno.chmod(elsewhere, 0o711);
  await Deno.rename(`${dataDir}/postgres`, `${elsewhere}/postgres`);
  const postgres = await openPrivatePostgres(`${elsewhere}/postgres`, createLogger("error"));
  cleanUp.defer(() => postgres.stop());

  const listener = createServer((client) => {
    if (relay.down) return client.destroy();
    const upstream = connect(`${postgres.socketDir}/.s.PGSQL.5432`);
    relay.clients.add(client);
    for (const [one, other] of [[client, upstream], [upstream, client]]) {
      one.on("error", () => {}).on("close", () => other.destroy());
    }
    let doomed = false;
    client.on("data", (bytes) => {
      if (relay.cutAt !== undefined && bytes.includes(relay.cutAt)) {
        relay.cutAt = undefined;
        return cut();
      }
      doomed ||= relay.loseAnswerTo !== undefined && bytes.includes(relay.loseAnswerTo);
      upstream.write(bytes);
    });
    upstream.on("data", (bytes) => {
      if (!doomed || !bytes.includes("SELECT 1")) return client.write(bytes);
      relay.loseAnswerTo = undefined;
      sleep(300).then(cut);
    });
  }).listen(0, "127.0.0.1");
  await once(listener, "listening");
  cleanUp.defer(() => void listener.close());
  return { DATABASE_URL: `postgres://brood:hunter2@127.0.0.1:${listener.address().port}/postgres` };
}, { killAfterEach: true });

async function restore() {
  relay.down = false;
  await eventually(async () => expect((await server.request("GET", "/health")).status).toBe(204));
}

test("an outage gives 503s, ends no sandbox, and lets its traffic through", async () => {
  expect(existsSync(`${server.dataDir}/postgres`)).toBe(false);
  const sbx = await Sandbox.create(PATIENT);
  await startCounter(sbx, 0);
  const path = `/sandboxes/${sbx.sandboxId}`;

  cut();
  const calls = [
    ["GET", "/health"],
    ["GET", path],
    ["DELETE", path],
    ["POST", `${path}/pause`],
    ["POST", "/v2/sandboxes", { templateID: "base" }],
  ];
  for (const { body, headers } of await Promise.all(calls.map((call) => server.request(...call)))) {
    expect(body).toMatchObject({ code: 503, error_code: "database_unavailable" });
    expect(headers.get("Should-Retry")).toBe("true");
  }
  expect(await addToCounter(sbx, 1)).toBe(1);

  await restore();
  expect((await sbx.getInfo()).state).toBe("running");
  expect(await addToCounter(sbx, 1)).toBe(2);
  expect(server.output).not.toContain("hunter2");
});

test("a commit whose answer is lost loses no state", async () => {
  const sbx = await Sandbox.create(PATIENT);
  await startCounter(sbx, 0);
  const token = (await server.request("GET", `/sandboxes/${sbx.sandboxId}`)).body.envdAccessToken;

  relay.loseAnswerTo = "Paused";
  expect((await server.request("POST", `/sandboxes/${sbx.sandboxId}/pause`)).status).toBe(503);
  expect(await addToCounter(sbx, 1)).toBe(1);
  await restore();
  await sbx.connect(PATIENT);
  expect(await addToCounter(sbx, 1)).toBe(2);

  // A pause that is simply repeated saves what the guest has done since the first.
  relay.loseAnswerTo = "Paused";
  expect((await server.request("POST", `/sandboxes/${sbx.sandboxId}/pause`)).status).toBe(503);
  expect(await addToCounter(sbx, 10)).toBe(12);
  await restore();
  expect(await sbx.pause()).toBe(true);

  relay.loseAnswerTo = "Resumed";
  expect((await server.request("POST", `/v2/sandboxes/${sbx.sandboxId}/connect`)).status).toBe(503);
  await restore();
  await sbx.connect(PATIENT);
  expect(await addToCounter(sbx, 1)).toBe(13);
  expect(server.output).not.toContain(token);
});

test("a create whose answer is lost is repeated into one live sandbox", async () => {
  const create = () => server.request("POST", "/v2/sandboxes", { templateID: "base" }, { "Idempotency-Key": "once" });
  relay.loseAnswerTo = "Created from";
  expect((await create()).status).toBe(503);
  await restore();
  const { body } = await create();
  expect(await (await Sandbox.connect(body.sandboxID)).isRunning()).toBe(true);
  await eventually(async () => expect([...(await vmsOf(server)).keys()]).toEqual([body.sandboxID]));
  expect((await server.request("GET", "/v2/sandboxes")).body).toHaveLength(1);
});

test("a build waits out an outage, and ends as it would have", async () => {
  const size = { cpuCount: 1, memoryMB: 512 };
  const { templateID, buildID } = await server.expect(202, "POST", "/v3/templates", { name: "patient", ...size });
  const path = `/templates/${templateID}/builds/${buildID}`;
  relay.cutAt = "build_cache";
  await server.expect(202, "POST", `/v2${path}`, { fromTemplate: "base" });
  await eventually(() => expect(relay.down).toBe(true));
  await sleep(2500);
  await restore();
  await eventually(
    async () => expect((await server.expect(200, "GET", `${path}/status`)).status).toBe("ready"),
    150_000,
  );
});

test("a DATABASE_URL that leads nowhere is named, without its password", async () => {
  await using lost = new TestServer({ DATABASE_URL: "postgres://brood:hunter2@127.0.0.1:1/none" });
  await expect(lost.start()).rejects.toThrow(/Cannot use the database that DATABASE_URL names/);
  expect(lost.output).not.toContain("hunter2");
});
