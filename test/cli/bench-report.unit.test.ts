import { expect, test } from "vitest";
import { formatReport, latencyOf, OPERATIONS } from "../../cli/bench/report.ts";

test("percentiles go by nearest rank, whatever the order of the samples", () => {
  const descending = Array.from({ length: 200 }, (_, index) => 200 - index);
  expect(latencyOf("create", descending)).toEqual({ p50Ms: 100, p99Ms: 198, samples: 200, aimMs: 50 });
  expect(latencyOf("fork", [9, 100, 20])).toEqual({ p50Ms: 20, p99Ms: 100, samples: 3 });
});

test("the report judges each median by its own aim, and shows emulation and failures", () => {
  const metrics = { cpuCount: 2, memoryTotalBytes: 2 ** 33 };
  const text = formatReport({
    nodes: [{ version: "1.2.3", hypervisor: "qemu", platform: { accelerator: "tcg" }, metrics }],
    sandbox: { template: "base", cpuCount: 1, memoryMB: 512 },
    latency: Object.fromEntries(OPERATIONS.map((operation) => [operation, latencyOf(operation, [60, 70, 300])])),
    throughput: [{ concurrency: 50, creates: 40, createsPerSecond: 12.34, failures: 10, firstError: "429: full" }],
    memory: { bytesPerSandbox: 12 * 2 ** 20 },
  });
  expect(text).toMatch(/^Host: 2 CPUs, 8 GiB, Brood 1.2.3 on qemu \(emulated/);
  expect(text).toMatch(/^create +70.0 ms +300.0 ms +3 +50 ms: missed$/m);
  expect(text).toMatch(/^pause .* 100 ms: met$/m);
  expect(text).toMatch(/^50 +12.3 +40 +10 \(429: full\)$/m);
  expect(text).toMatch(/each sandbox: 12 MiB$/);
});
