import { Sandbox } from "e2b";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { vmsOf } from "../support/footprint.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { expectNoLeakOver } from "../support/rounds.ts";
import { eventually, TestServer, useServer } from "../support/server.ts";

const server = useServer({}, { killAfterEach: true });

test("15 rounds of create and kill leak nothing", () => expectNoLeakOver(server, 15));

test("12 simultaneous creates all succeed", async () => {
  const all = await Promise.all(Array.from({ length: 12 }, () => Sandbox.create(PATIENT)));
  expect((await vmsOf(server)).size).toBe(12);
  expect(await Promise.all(all.map((sbx) => sbx.isRunning(PATIENT)))).toEqual(Array(12).fill(true));
});

test("a full host queues, then answers 429 with Retry-After, and admits again once there is room", async () => {
  // Room for one guest of 512 MiB.
  const overcommit = 700 * 2 ** 20 / Deno.systemMemoryInfo().total;
  const settings = { BROOD_MEMORY_OVERCOMMIT: overcommit.toFixed(6), BROOD_QUEUE_LENGTH: "1", BROOD_QUEUE_WAIT: "10m" };
  await using small = await new TestServer(settings).start();
  const create = () => small.request("POST", "/v2/sandboxes", { templateID: "base" });
  const first = await create();
  const queued = create();
  await eventually(async () =>
    expect((await small.request("GET", "/metrics")).body).toContain("brood_starts{state=\"queued\"} 1")
  );

  const refused = await create();
  expect(refused.body).toMatchObject({ code: 429, message: expect.stringContaining("waiting") });
  expect([refused.headers.get("Retry-After"), refused.headers.get("Should-Retry")]).toEqual(["1", "true"]);

  await small.request("POST", `/sandboxes/${first.body.sandboxID}/pause`);
  expect((await queued).status).toBe(201);
});

test("a ready pool hands out guests that are individuals", async () => {
  await using pooled = await new TestServer({ BROOD_READY_POOL: "base=2" }).start();
  const metrics = async () => (await pooled.request("GET", "/metrics")).body;
  await eventually(async () => expect(await metrics()).toContain("brood_pool_size{pool=\"ready_sandboxes\"} 2"));
  expect((await pooled.request("GET", "/v2/sandboxes")).body).toEqual([]);

  const seen = [];
  for (const name of ["a", "b"]) {
    const sbx = await Sandbox.create({ ...pooled.sdkOptions, envs: { NAME: name } });
    const [id, variable, random] = (await sbx.commands.run("echo $E2B_SANDBOX_ID $NAME $SRANDOM")).stdout.split(" ");
    expect([id, variable]).toEqual([sbx.sandboxId, name]);
    seen.push(random);
  }
  expect(seen[0]).not.toBe(seen[1]);
  expect(await metrics()).toContain("brood_cache_hits_total{cache=\"ready_sandboxes\"} 2");
});

test("by default a pool follows the creates, hands over the time, and gives way to a sandbox that needs the room", async () => {
  // Room for two guests of 512 MiB.
  const overcommit = 1200 * 2 ** 20 / Deno.systemMemoryInfo().total;
  await using pooled = new TestServer({ BROOD_MEMORY_OVERCOMMIT: overcommit.toFixed(6), BROOD_SPARE_VMS: "1" });
  delete pooled.settings.BROOD_READY_POOL_MEMORY;
  await pooled.start();
  const options = { ...pooled.sdkOptions, ...PATIENT };
  const metrics = async () => (await pooled.request("GET", "/metrics")).body;
  const untilPoolHas = (count) =>
    eventually(async () => expect(await metrics()).toContain(`brood_pool_size{pool="ready_sandboxes"} ${count}`));

  const first = await Sandbox.create(options);
  await untilPoolHas(1);
  await first.pause();
  await sleep(3000);
  const beforeMs = Date.now();
  const second = await Sandbox.create(options);
  expect(await metrics()).toContain("brood_cache_hits_total{cache=\"ready_sandboxes\"} 1");
  const [id, timeMs] = (await sh(second, "echo $E2B_SANDBOX_ID $(date +%s%3N)")).split(" ");
  expect(id).toBe(second.sandboxId);
  expect(Number(timeMs)).toBeGreaterThan(beforeMs - 600);
  expect(Number(timeMs)).toBeLessThan(Date.now() + 600);

  await untilPoolHas(1);
  await first.connect(PATIENT);
  await untilPoolHas(0);
  expect(await sh(first, "echo resumed")).toBe("resumed");
});
