import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Admission } from "../../vmm/machines/admission.ts";
import { admissionLimits } from "../../vmm/machines/host-capacity.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const SMALL = { vcpus: 1, memoryMiB: 100 };

function admissionWith(limits = {}, isLowOnMemory = () => false) {
  const roomy = { vcpus: 100, memoryMiB: 10_000 };
  const defaults = { capacity: roomy, largest: roomy, concurrentStarts: 100, queueLength: 100, fullWaitMs: 1000 };
  return new Admission({ ...defaults, ...limits }, isLowOnMemory);
}

test("tenants take turns, whoever came first", async () => {
  const admission = admissionWith({ concurrentStarts: 1 });
  const order = [];
  await Promise.all([..."aaaabbc"].map(async (tenant) => {
    const ticket = await admission.admit(tenant, SMALL);
    order.push(tenant);
    ticket.started();
  }));
  expect(order.join("")).toBe("aabcaba");
});

test.each([{ vcpus: 2, memoryMiB: 10_000 }, { vcpus: 100, memoryMiB: 200 }])(
  "a host of %j holds two, then waits",
  async (capacity) => {
    const admission = admissionWith({ capacity });
    const [first] = await Promise.all([admission.admit("a", SMALL), admission.admit("a", SMALL)]);
    const third = admission.admit("a", SMALL);
    expect(admission.queued).toBe(1);
    first[Symbol.dispose]();
    first[Symbol.dispose]();
    await third;
    expect(admission.used).toEqual({ vcpus: 2, memoryMiB: 200 });

    const refused = admission.admit("a", SMALL).catch((error) => error);
    await vi.advanceTimersByTimeAsync(1200);
    expect(admission.queued).toBe(0);
    expect(await refused).toMatchObject({ code: "busy" });
  },
);

test("nothing starts while the host is really short of memory", async () => {
  let low = true;
  const admission = admissionWith({}, () => low);
  const ticket = admission.admit("a", SMALL);
  expect(admission.queued).toBe(1);
  low = false;
  await vi.advanceTimersByTimeAsync(200);
  expect(await ticket).toBeDefined();
});

test("a full queue turns away the tenant that fills it", async () => {
  const admission = admissionWith({ concurrentStarts: 1, queueLength: 2 });
  const [running, , last] = [0, 1, 2].map(() => admission.admit("greedy", SMALL));
  const modest = admission.admit("modest", SMALL);
  await expect(Promise.race([last, modest.catch(() => {}), vi.advanceTimersByTimeAsync(1)])).rejects
    .toMatchObject({ code: "busy" });
  (await running).started();
  // A guest that never answers gives up its turn.
  await vi.advanceTimersByTimeAsync(10_000);
  expect(await modest).toBeDefined();
});

test("a guest that could never fit is refused at once", async () => {
  const admission = admissionWith({ largest: SMALL });
  await expect(admission.admit("a", { vcpus: 2, memoryMiB: 100 })).rejects.toThrow(/not 2 vCPUs/);
  await expect(admission.admit("a", { vcpus: 1, memoryMiB: 101 })).rejects.toThrow(/at most 1 vCPUs and 100 MiB/);
});

test("overcommit multiplies what may be promised, but not the memory of one guest", () => {
  const plain = admissionLimits({ memoryOvercommit: 1, cpuOvercommit: 1 });
  expect(admissionLimits({ memoryOvercommit: 2, cpuOvercommit: 3 })).toMatchObject({
    capacity: { vcpus: 3 * plain.capacity.vcpus, memoryMiB: 2 * plain.capacity.memoryMiB },
    largest: { memoryMiB: plain.largest.memoryMiB },
  });
});
