/** The pool's decisions, with plain objects in the place of guests. */
import pino from "pino";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ReadyPool } from "../../vmm/machines/ready-pool.ts";
import { Refiller } from "../../vmm/machines/refiller.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const MIB = 2 ** 20;
const MINUTE_MS = 60_000;
const shape = { vcpus: 1, memoryMiB: 512 };
const [A, B] = ["a", "b"].map((deviceState) => ({ shape, memory: { deviceState } }));

function poolWith(budgetMiB, cores = 2) {
  const host = { live: new Set(), hasRoom: true, broken: undefined, preparing: 0, mostPreparing: 0 };
  const pool = new ReadyPool({
    hasRoomFor: () => host.hasRoom,
    async prepare(manifest) {
      host.mostPreparing = Math.max(host.mostPreparing, ++host.preparing);
      await new Promise((resolve) => setTimeout(resolve, 10));
      host.preparing--;
      if (manifest === host.broken) throw new Error("broken");
      const destroy = () => Promise.resolve(void host.live.delete(machine));
      const machine = { size: shape, name: manifest.memory.deviceState, gone: { aborted: false }, destroy };
      host.live.add(machine);
      return { machine, ownBytes: 100 * MIB };
    },
  }, budgetMiB * MIB);
  const refiller = new Refiller([pool], pino({ level: "silent" }), cores);
  /** Lets time pass, and gives the guests that there then are. */
  async function after(ms) {
    await vi.advanceTimersByTimeAsync(ms);
    refiller.wake();
    await vi.advanceTimersByTimeAsync(500);
    return [...host.live].map(({ name }) => name).sort().join("");
  }
  const creates = (manifest, count) => Array.from({ length: count }, () => pool.noteCreate(manifest));
  return { pool, host, refiller, after, creates };
}

test("a pool grows to the largest burst, halves by the minute and ends when unused", async () => {
  const { after, creates } = poolWith(10_000);
  expect(await after(0)).toBe("");
  creates(A, 4);
  expect(await after(0)).toBe("aaaa");
  await after(10_000);
  creates(A, 1);
  expect([await after(0), await after(MINUTE_MS), await after(MINUTE_MS)]).toEqual(["aaaa", "aa", "a"]);
  expect([await after(2 * MINUTE_MS), await after(MINUTE_MS)]).toEqual(["a", ""]);
});

test("the budget gives each template one guest before any has two", async () => {
  const { after, creates } = poolWith(350);
  creates(A, 10);
  expect(await after(0)).toBe("aaa");
  creates(B, 10);
  expect(await after(0)).toBe("abb");
});

test("with no budget, only the operator's counts are kept", async () => {
  const { pool, after, creates } = poolWith(0);
  creates(A, 3);
  pool.setTargets([{ manifest: B, count: 2 }]);
  expect([await after(0), await after(10 * MINUTE_MS)]).toEqual(["bb", "bb"]);
});

test("the template that was used longest ago gives way, and nothing is added while there is no room", async () => {
  const { pool, host, after, creates } = poolWith(10_000);
  creates(A, 1);
  await after(0);
  creates(B, 1);
  expect([await after(0), pool.held]).toEqual(["ab", { vcpus: 2, memoryMiB: 1024 }]);
  host.hasRoom = false;
  pool.giveWay();
  expect(await after(0)).toBe("b");
});

test("a dead guest is not handed out, and a deleted template loses its guests", async () => {
  const { pool, host, after, creates } = poolWith(10_000);
  creates(A, 1), creates(B, 1);
  await after(0);
  [...host.live].find(({ name }) => name === "a").gone.aborted = true;
  expect(pool.take(A)).toBeUndefined();
  await pool.retain(new Set(["a"]));
  expect(await after(0)).toBe("a");
});

test("a template that cannot be made ready holds up no other", async () => {
  const { host, after, creates } = poolWith(10_000);
  host.broken = A;
  creates(B, 2), await vi.advanceTimersByTimeAsync(1), creates(A, 2);
  await after(0);
  expect(await after(3000)).toBe("bb");
});

test.each([[2, 1], [24, 10]])("%i cores refill %i at once", async (cores, atOnce) => {
  const { host, after, creates } = poolWith(10_000, cores);
  creates(A, 20);
  expect([await after(0), host.mostPreparing]).toEqual(["a".repeat(20), atOnce]);
});

test("a small host refills only once its starts are over, and then unasked", async () => {
  const { host, refiller, after, creates } = poolWith(10_000);
  const start = refiller.duringStart();
  creates(A, 1);
  expect(await after(0)).toBe("");
  start[Symbol.dispose]();
  await vi.advanceTimersByTimeAsync(200);
  expect(host.live.size).toBe(1);
});
