/** `brood bench`, as a process, against a real server. No time is asserted, only that each is measured. */
import { expect, test } from "vitest";
import { broodWith } from "../cli/brood.ts";
import { eventually, useServer } from "../support/server.ts";

const server = useServer({}, { killAfterEach: true });
const brood = broodWith(() => server.env);
const listed = async () => (await server.request("GET", "/v2/sandboxes")).body.map(({ sandboxID }) => sandboxID);

test("it measures every call, describes the host, and removes only its own sandboxes", async () => {
  const bystander = await brood("start", "-d");
  const report = await brood.json("bench", "--duration", "1s", "--concurrency", "1,3", "--json");

  expect(Object.keys(report.latency)).toEqual(["create", "firstResult", "pause", "resume", "fork", "health"]);
  for (const { p50Ms, p99Ms, samples } of Object.values(report.latency)) {
    expect(p50Ms).toBeGreaterThan(0);
    expect(p99Ms).toBeGreaterThanOrEqual(p50Ms);
    expect(samples).toBeGreaterThanOrEqual(3);
  }
  expect(report.latency.firstResult.p50Ms).toBeGreaterThan(report.latency.create.p50Ms);
  expect(report.throughput).toMatchObject([{ concurrency: 1, failures: 0 }, { concurrency: 3, failures: 0 }]);
  expect(report.memory.bytesPerSandbox).toBeGreaterThan(2 ** 20);
  expect(report.memory.bytesPerSandbox).toBeLessThan(report.sandbox.memoryMB * 2 ** 20);
  expect(report.nodes).toMatchObject([{
    platform: { hostKernel: Deno.osRelease() },
    metrics: { cpuCount: navigator.hardwareConcurrency },
  }]);

  // The server made as many as the report says: the bystander, the untimed first, and those that were timed.
  const { body: metrics } = await server.request("GET", "/metrics");
  const creates = report.throughput.reduce((sum, { creates }) => sum + creates, 2 + report.latency.create.samples);
  expect(metrics).toContain(`_count{operation="POST /v2/sandboxes",status="201"} ${creates}\n`);
  expect(await listed()).toEqual([bystander]);
});

test("a key that is no admin's gets all but the host and its memory", async () => {
  const env = { E2B_API_KEY: await brood("key", "create", "plain") };
  const { code, stdout } = await brood.attempt(["bench", "--duration", "0", "--concurrency", "2"], { env });
  expect(code).toBe(0);
  expect(stdout).toMatch(/^pause +[\d.]+ ms +[\d.]+ ms +3 +100 ms: (met|missed)$/m);
  expect(stdout).toMatch(/^2 +[\d.]+ +2 +0$/m);
  expect(stdout).toContain("not measured, since it needs an admin key");
});

test("Ctrl-C leaves no sandbox behind", async () => {
  const running = brood.start(["bench", "--duration", "1h"]);
  await eventually(async () => expect(await listed()).not.toEqual([]));
  running.signal("SIGINT");
  expect(await running.ended).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("Interrupted") });
  expect(await listed()).toEqual([]);
});

test.each([
  [["--template", "absent"], /"absent" was not found/],
  [["--concurrency", "1,,2"], /"" is not a whole number/],
  [["--concurrency", "1001"], /At most 1000/],
])("bench %j is refused with the reason", async (args, reason) => {
  expect(await brood.attempt(["bench", ...args])).toMatchObject({ code: 1, stderr: expect.stringMatching(reason) });
});
