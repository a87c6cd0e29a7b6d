import { expect, onTestFinished, test, vi } from "vitest";
import { BuildQueue } from "../../api/builds/queue.ts";

const newQueue = () => new BuildQueue({ parallelBuilds: 1, timeoutMs: 60_000 });

const untilAborted = (signal) => new Promise((resolve) => signal.aborted ? resolve() : signal.onabort = resolve);

test("a team may have 1000 builds waiting, which hold up no other team", async () => {
  await using queue = newQueue();
  for (let id = 0; id <= 1000; id++) queue.run(`${id}`, "red", untilAborted);
  expect(() => queue.assertRoomFor("red")).toThrow("1000 builds waiting");
  queue.assertRoomFor("blue");
  expect(await queue.run("other", "blue", () => Promise.resolve("done"))).toBe("done");
});

test("a build is ended at its time limit", async () => {
  await using queue = newQueue();
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const work = vi.fn(untilAborted);
  queue.run("slow", "red", work);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(work.mock.calls[0][0].reason).toMatchObject({ code: "timed_out" });
});

test("builds of the same work take turns, and those that wait hold up no other", async () => {
  await using queue = new BuildQueue({ parallelBuilds: 2, timeoutMs: 60_000 });
  const started = [];
  const add = (id, workId) => queue.run(id, "red", (signal) => (started.push(id), untilAborted(signal)), workId);
  const [first] = [add("first", "same"), add("twin", "same"), add("other", "different"), add("last", "third")];
  await vi.waitFor(() => expect(started).toEqual(["first", "other"]));
  queue.cancel("first", new Error("enough"));
  await first;
  await vi.waitFor(() => expect(started).toEqual(["first", "other", "twin"]));
});
