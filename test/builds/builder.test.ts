import { expect, onTestFinished, test, vi } from "vitest";
import { Builder } from "../../api/builds/builder.ts";

async function openBuilder() {
  const dir = await Deno.makeTempDir();
  onTestFinished(() => Deno.remove(dir, { recursive: true }));
  return await Builder.open(dir, { parallelBuilds: 1, timeoutMs: 60_000 });
}

const untilAborted = (signal) => new Promise((resolve) => signal.aborted ? resolve() : signal.onabort = resolve);

test("a team may have 1000 builds waiting, which hold up no other team", async () => {
  await using builder = await openBuilder();
  for (let id = 0; id <= 1000; id++) builder.run(`${id}`, "red", untilAborted);
  expect(() => builder.assertRoomFor("red")).toThrow("1000 builds waiting");
  builder.assertRoomFor("blue");
  expect(await builder.run("other", "blue", () => Promise.resolve("done"))).toBe("done");
});

test("a build is ended at its time limit", async () => {
  await using builder = await openBuilder();
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const work = vi.fn(untilAborted);
  builder.run("slow", "red", work);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(work.mock.calls[0][0].reason).toMatchObject({ status: 504 });
});
