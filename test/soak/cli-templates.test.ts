/** `brood pull`, `build` and `template`, against a real server and a real registry. */
import { afterAll, expect, test } from "vitest";
import { broodWith } from "../cli/brood.ts";
import { scratchDir } from "../cli/scratch.ts";
import { busyboxEntries, imageOf, layerOf } from "../support/image-fixtures.ts";
import { requirePassword, startRegistry } from "../support/registry.ts";
import { useServer } from "../support/server.ts";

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

function projectOf(files) {
  const cwd = scratchDir();
  for (const [name, lines] of Object.entries(files)) {
    Deno.writeTextFileSync(`${cwd}/${name}`, Array.isArray(lines) ? `\ufeff${lines.join("\r\n")}\r\n` : lines);
  }
  return cwd;
}

test("build runs BuildKit on files saved on Windows, with arguments, a secret and a login", async () => {
  await registry.push("private/base:1", imageOf([layerOf(busyboxEntries())]));
  const cwd = projectOf({
    "Dockerfile": [
      "ARG TAG",
      `FROM ${registry.host}/private/base:\${TAG} AS first`,
      "COPY *.txt /made/",
      "RUN --mount=type=secret,id=key echo building \\",
      "  && wc -c </run/secrets/key >/made/length",
      `FROM ${image} AS wanted`,
      "ARG TOKEN=unseen",
      "WORKDIR /app ",
      "COPY --from=first /made .",
      "CMD id -un >/tmp/started",
      "FROM absent",
    ],
    ".dockerignore": ["private.txt"],
    "name.txt": "brood\n",
    "private.txt": "",
    "key": "123\r\n",
  });
  const options = `--target wanted --build-arg TAG --secret id=key,src=key --memory 256 --disk 1GiB --username me`;
  const build = ["build", "-t", "app", "--registry", registry.host, ...options.split(" ")];
  expect(await brood.attempt(build, { cwd, input: "pass word", env: { TAG: "1" } }))
    .toMatchObject({ code: 0, stdout: "app\n", stderr: expect.stringMatching(/\d building$/m) });
  const id = await brood("start", "-d", "app");
  expect(await brood("exec", id, "echo $PWD * $TOKEN; cat name.txt length /tmp/started"))
    .toBe("/app length name.txt\nbrood\n5\nuser");
  expect(await brood.json("inspect", id)).toMatchObject({ diskSizeMB: 1024 });
}, 600_000);

test("a Dockerfile that counts on E2B's user is built as E2B's SDK would", async () => {
  const cwd = projectOf({ "Dockerfile": [`FROM ${image}`, "USER user", "RUN id -un >/tmp/who"] });
  expect(await brood.attempt(["build", "-t", "steps", "--memory", "256"], { cwd }))
    .toMatchObject({ code: 0, stdout: "steps\n", stderr: expect.stringContaining("read as E2B's SDKs do") });
  expect(await brood("exec", await brood("start", "-d", "steps"), "cat /tmp/who")).toBe("user");
});

test("a pull that fails says why", async () => {
  expect(await brood.attempt(["pull", `${registry.host}/absent:1`]))
    .toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/The build of absent:1 failed: .*absent/) });
});
