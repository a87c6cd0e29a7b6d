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

const ofVcpus = (vcpus) => ({ vcpus, memoryMiB: 1 });
const outcomeOf = (ticket) =>
  Promise.race([
    ticket.then(() => "admitted", (error) => error.code),
    vi.advanceTimersByTimeAsync(0).then(() => "waiting"),
  ]);

test.each(["another tenant", "builder"])("what fits goes ahead of what does not, for %s", async (tenant) => {
  const admission = admissionWith({ capacity: { vcpus: 8, memoryMiB: 100 } });
  await admission.admit("a", ofVcpus(1));
  const builds = [0, 1].map(() => admission.admit("builder", ofVcpus(8)).catch((error) => error.code));
  // A stream of small ones does not keep the large waiting beyond their time either.
  for (let i = 0; i < 6; i++) {
    const small = admission.admit(tenant, ofVcpus(1));
    expect(await outcomeOf(small)).toBe("admitted");
    await vi.advanceTimersByTimeAsync(200);
    (await small)[Symbol.dispose]();
  }
  expect([admission.queued, await Promise.all(builds)]).toEqual([0, ["busy", "busy"]]);
});

test("nothing more goes ahead once those that did are all that a large request waits for", async () => {
  const admission = admissionWith({ capacity: { vcpus: 8, memoryMiB: 100 } });
  const first = await admission.admit("a", ofVcpus(1));
  const large = admission.admit("builder", ofVcpus(8));
  const second = await admission.admit("a", ofVcpus(1));
  first[Symbol.dispose]();
  const third = admission.admit("a", ofVcpus(1));
  expect(await outcomeOf(third)).toBe("waiting");
  second[Symbol.dispose]();
  expect([await outcomeOf(large), await outcomeOf(third)]).toEqual(["admitted", "waiting"]);
  (await large)[Symbol.dispose]();
  expect(await outcomeOf(third)).toBe("admitted");
});

test("a request that fits is not turned away for having let a large one go first", async () => {
  const admission = admissionWith({ capacity: { vcpus: 8, memoryMiB: 100 } });
  const first = await admission.admit("a", ofVcpus(1));
  const large = admission.admit("builder", ofVcpus(8)).catch((error) => error.code);
  await admission.admit("a", ofVcpus(1));
  first[Symbol.dispose]();
  const small = admission.admit("a", ofVcpus(1));
  await vi.advanceTimersByTimeAsync(1300);
  expect([await large, await outcomeOf(small)]).toEqual(["busy", "admitted"]);
});
