import { expect, test } from "vitest";
import { recordRequests } from "./mock-firecracker.ts";

test.for([
  ["1.13.1", false, false],
  ["1.14.0", true, false],
  ["1.16.1", true, true],
  ["2.0.0", true, true],
])("Firecracker %s is sent only what it knows", async ([version, reportsFreePages, limitsConsole]) => {
  const requests = await recordRequests(version);
  expect("free_page_reporting" in requests.find(({ path }) => path === "/balloon").body).toBe(reportsFreePages);
  expect(requests.some(({ path }) => path === "/serial")).toBe(limitsConsole);
});

test("dirty pages are tracked and rate limits set, after a boot and after a restore", async () => {
  const requests = await recordRequests("1.16.1");
  const bodies = (pattern) => requests.filter(({ path }) => pattern.test(path)).map(({ body }) => body);
  const twice = (body) => [body, body];
  expect(bodies(/machine-config|load/)).toMatchObject(twice({ track_dirty_pages: true }));
  expect(bodies(/drives.root/)).toMatchObject(
    twice({ rate_limiter: { bandwidth: { size: 1e6 }, ops: { size: 100 } } }),
  );
  expect(bodies(/network/)).toMatchObject(twice({ tx_rate_limiter: { bandwidth: { size: 0 } } }));
});
