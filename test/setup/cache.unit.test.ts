import { existsSync, readdirSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { Cache } from "../../vmm/assets/cache.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";

async function newCache() {
  const dir = await Deno.makeTempDir();
  onTestFinished(() => Deno.remove(dir, { recursive: true }));
  const messages: string[] = [];
  return { dir, messages, cache: new Cache(dir, (message) => messages.push(message)) };
}

function note(text, name = "note") {
  const build = vi.fn(({ outDir }) => Deno.writeTextFile(`${outDir}/text`, text, { mode: 0o600 }));
  return { name, description: "a note", inputs: text, build };
}

const workDirs = (dir) => readdirSync(dir).filter((name) => name.includes(".work-"));

test("an artifact is built once, is readable by all, and is silent afterwards", async () => {
  const { cache, messages } = await newCache();
  const artifact = note("one");
  const path = await cache.ensure(artifact);
  expect(await cache.ensure(artifact)).toBe(path);
  expect(artifact.build).toHaveBeenCalledOnce();
  expect(messages).toEqual(["Making a note"]);
  expect((await Deno.stat(`${path}/text`)).mode! & 0o777).toBe(0o644);
});

test("artifacts with different inputs lie side by side", async () => {
  const { cache } = await newCache();
  const paths = [await cache.ensure(note("one")), await cache.ensure(note("two"))];
  expect(paths.map((path) => Deno.readTextFileSync(`${path}/text`))).toEqual(["one", "two"]);
});

test("of many that ask at once, one builds", async () => {
  const { dir } = await newCache();
  const artifact = note("one");
  await Promise.all(Array.from({ length: 8 }, () => new Cache(dir).ensure(artifact)));
  expect(artifact.build).toHaveBeenCalledOnce();
});

test("a failed build says what failed and leaves nothing", async () => {
  const { cache, dir } = await newCache();
  const artifact = note("one");
  artifact.build.mockRejectedValueOnce(new Error("no network"));
  await expect(cache.ensure(artifact)).rejects.toThrow("Cannot make a note: no network");
  expect(existsSync(cache.pathOf(artifact))).toBe(false);
  expect(workDirs(dir)).toEqual([]);
});

test("a builder that is killed is taken over, and its half-made artifact is never seen", async () => {
  const { cache, dir, messages } = await newCache();
  const script = `
    import { Cache } from ${JSON.stringify(packageFile("vmm/assets/cache.ts"))};
    await new Cache(Deno.args[0]).ensure({ name: "note", inputs: "one", async build({ outDir }) {
      await Deno.writeTextFile(outDir + "/text", "half");
      console.log("building");
      await new Promise((resolve) => setTimeout(resolve, 600_000));
    } });`;
  const builder = new Deno.Command(Deno.execPath(), { args: ["eval", script, dir], stdout: "piped" }).spawn();
  await builder.stdout.getReader().read();

  const waiting = cache.ensure(note("one"));
  await expect.poll(() => messages, { timeout: 30_000 }).toContain("Waiting for another process that is making a note");
  builder.kill("SIGKILL");
  expect(await Deno.readTextFile(`${await waiting}/text`)).toBe("one");
  expect(workDirs(dir)).toEqual([]);
});

test("only a superseded artifact that has long been unused is pruned", async () => {
  const { cache } = await newCache();
  const artifacts = [note("stale"), note("used again"), note("another kind", "note-book")];
  const paths = await Array.fromAsync(artifacts, (artifact) => cache.ensure(artifact));
  const longAgo = new Date(Date.now() - 30 * 24 * 3600 * 1000);
  for (const path of paths) await Deno.utime(path, longAgo, longAgo);

  await cache.ensure(artifacts[1]);
  await cache.ensure(note("new"));
  expect(paths.map((path) => existsSync(path))).toEqual([false, true, true]);
});

test("the artifact used last is kept, however long its server has been running", async () => {
  const { cache } = await newCache();
  const path = await cache.ensure(note("in service"));
  await Deno.utime(path, 0, 0);
  await cache.ensure(note("new"));
  expect(existsSync(path)).toBe(true);
});
