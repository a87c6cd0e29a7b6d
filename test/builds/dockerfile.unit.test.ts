import * as fc from "fast-check";
import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { settingsOfStage } from "../../api/builds/dockerfile.ts";
import { RegistryRelay } from "../../vmm/images/registry/relay.ts";
import { VmmError } from "../../vmm/sys/errors.ts";

test.each([
  ["", undefined],
  ["CMD serve --port $PORT", "serve --port $PORT"],
  ["CMD old\ncmd [\"echo\", \"a b\"]", "echo 'a b'"],
  ["ENTRYPOINT [\"run\"]\nCMD [\"-v\"]", "run -v"],
  ["ENTRYPOINT [\"run\"]\nCMD a b", "run /bin/sh -c 'a b'"],
  ["ENTRYPOINT run $X\nCMD ignored", "run $X"],
  ["ENTRYPOINT []\nCMD [\"alone\"]", "alone"],
  ["CMD []", undefined],
])("the start command of %j is %j", (lines, command) => {
  expect(settingsOfStage(`FROM base\n${lines}`).startCommand).toBe(command);
});

test("a shell reads the words of a CMD as they were given", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.string(), { minLength: 1 }), (words) => {
      const { startCommand } = settingsOfStage(`FROM base\nCMD ${JSON.stringify(["printf", "%s\\n", ...words])}`);
      return Promise.resolve(String(execFileSync("sh", ["-c", startCommand])) === `${words.join("\n")}\n`);
    }),
    { seed: 1, numRuns: 30 },
  );
});

test("a stage has the settings of those that it is built on, and of no other", () => {
  const dockerfile = "FROM x AS One\nUSER a\nCMD first\nFROM one AS two\nWORKDIR /w\nFROM y\nCOPY --from=two / /";
  expect(settingsOfStage(dockerfile, "TWO")).toEqual({ setsUser: true, setsWorkdir: true, startCommand: "first" });
  expect(settingsOfStage(dockerfile)).toEqual({ setsUser: false, setsWorkdir: false });
  expect(() => settingsOfStage(dockerfile, "three")).toThrow("no stage named \"three\"");
  expect(() => settingsOfStage("# nothing")).toThrow("no FROM");
});

test("the relay only reads images, and only those that the operator's policy allows", async () => {
  const asked = [];
  const refusals = [];
  using relay = new RegistryRelay((image) => {
    asked.push(image);
    throw new VmmError("forbidden", "not allowed");
  }, (message) => refusals.push(message));
  const statusOf = async (path, method) =>
    (await relay.fetch(new Request(`http://relay/v2/${path}`, { method }))).status;
  expect(await statusOf("registry.test__5000/a/b/manifests/1", "HEAD")).toBe(403);
  expect(await statusOf("registry.test/a/manifests/1", "PUT")).toBe(403);
  expect(await statusOf("registry.test/a/blobs/..%2f..%2f_catalog", "GET")).toBe(403);
  expect(asked).toEqual([{ registry: "registry.test:5000", repository: "a/b", version: "1" }]);
  expect(refusals).toEqual(["not allowed", "A build can only pull images", expect.stringContaining("not an image")]);
});
