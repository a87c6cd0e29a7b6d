/** `brood pull`, `build` and `template`, against a real server and a real registry. */
import { afterAll, expect, test } from "vitest";
import { busyboxEntries, imageOf, layerOf } from "../support/image-fixtures.ts";
import { requirePassword, startRegistry } from "../support/registry.ts";
import { useServer } from "../support/server.ts";
import { broodWith } from "./brood.ts";
import { scratchDir } from "./scratch.ts";

let registry;
let image;
const server = useServer(async () => {
  registry = await startRegistry();
  registry.intercept = requirePassword("me", "pass word");
  image = await registry.push("tools/busy.box:1.0", imageOf([layerOf(busyboxEntries())]));
  return { BROOD_PRIVATE_REGISTRIES: registry.url };
}, { killAfterEach: true });
afterAll(() => registry?.stop());

const brood = broodWith(() => server.env);

test("pull makes a template, which push publishes and rm deletes", async () => {
  expect(await brood("pull", image, "--memory", "256MiB")).toBe("busy-box:1.0");
  const id = await brood("start", "-d", "busy-box:1.0");
  expect(await brood("exec", id, "readlink", "/bin/ls")).toBe("busybox");
  expect(await brood.json("inspect", id)).toMatchObject({ memoryMB: 256 });

  const push = ["template", "push", "busy-box:1.0", `${registry.host}/private/lazy:1`, "--username", "me"];
  expect((await brood.attempt(push, { input: "wrong" })).code).toBe(1);
  expect(await brood.attempt(push, { input: "pass word\r\n" }))
    .toMatchObject({ code: 0, stdout: expect.stringMatching(/\/private\/lazy:1@sha256:[0-9a-f]{64}\n$/) });

  await brood("template", "rm", "busy-box");
  expect(await brood("template", "ls")).not.toContain("busy-box");
});

test("build takes a Dockerfile saved on Windows, and shows its log", async () => {
  const cwd = scratchDir();
  const dockerfile = [
    `FROM ${image}`,
    "WORKDIR /app ",
    "COPY name.txt .",
    "RUN echo building \\",
    "  && cp name.txt copy.txt",
    "",
  ];
  Deno.writeTextFileSync(`${cwd}/Dockerfile`, `\ufeff${dockerfile.join("\r\n")}`);
  Deno.writeTextFileSync(`${cwd}/name.txt`, "brood");

  expect(await brood.attempt(["build", "-t", "app"], { cwd }))
    .toMatchObject({ code: 0, stdout: "app\n", stderr: expect.stringMatching(/building$/m) });
  expect(await brood("exec", await brood("start", "-d", "app"), "cat copy.txt")).toBe("brood");
});

test("a pull that fails says why", async () => {
  expect(await brood.attempt(["pull", `${registry.host}/absent:1`]))
    .toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/The build of absent:1 failed: .*absent/) });
});
