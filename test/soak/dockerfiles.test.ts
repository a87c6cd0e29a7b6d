/** `brood build` against Docker alone, which runs in a sandbox of the `docker` template. */
import { Sandbox } from "e2b";
import { dirname } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { broodWith } from "../cli/brood.ts";
import { scratchDir } from "../cli/scratch.ts";
import { MIRROR_SETTINGS, startMirror } from "../support/docker.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { busyboxEntries, hostProgram, imageOf, layerOf } from "../support/image-fixtures.ts";
import { useServer } from "../support/server.ts";
import { PROJECTS } from "./dockerfiles/projects.ts";

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

/** What a container's runtime, a guest's init or the added `user` changes. */
const NOT_THE_IMAGES = "proc sys dev run .brood .dockerenv lost+found code home/user lib/modules sbin/modprobe "
  + "etc/hosts etc/hostname etc/resolv.conf etc/mtab etc/passwd etc/group etc/shadow etc/sudoers.d";
const LIST_FILES = `cd /; find . \\( ${NOT_THE_IMAGES.split(" ").map((path) => `-path ./${path}`).join(" -o ")} \\) \
  -prune -o -type f -exec sha256sum {} + -exec stat -c "%A %u:%g %h %n" {} + -o -exec stat -c "%A %u:%g %N" {} +`;
/** Their parents, where the image lacks them. */
const ADDED_DIRECTORIES = / \.\/(etc|home|lib|sbin|tmp)$/;
const NOT_THE_IMAGES_VARIABLES = /^(E2B_\w+|HOME|HOSTNAME|LANG|LOGNAME|OLDPWD|PWD|SHELL|SHLVL|USER|_)=/;

let mirror, docker;
const server = useServer(async () => {
  mirror = await startMirror();
  const busybox = layerOf(busyboxEntries());
  const withBash = imageOf([busybox, layerOf([...hostProgram("/bin/bash"), { path: "etc/shadow" }])], {
    Env: ["PATH=/usr/local/bin:/bin"],
  });
  for (const name of ["library/ubuntu:22.04", "bench/python-3-13:20250620"]) await mirror.registry.push(name, withBash);
  await mirror.registry.push("library/busybox", imageOf([busybox]));
  // The server is on the host, where the mirror has another address than in a guest.
  const mirrors = `${mirror.registry.url},ghcr.test=${mirror.registry.url}`;
  return { ...MIRROR_SETTINGS, BROOD_REGISTRY_MIRRORS: mirrors };
});
const brood = broodWith(() => server.env);
beforeAll(async () => {
  docker = await Sandbox.create("docker", PATIENT);
  const settings = JSON.stringify({ "registry-mirrors": [MIRROR_SETTINGS.BROOD_REGISTRY_MIRRORS] });
  await docker.files.write("/etc/docker/daemon.json", settings, { user: "root" });
  // A reload gives the mirror to pulls, but not to builds.
  await sh(docker, "sudo systemctl reload docker");
  for (const name of ["ubuntu:22.04", "busybox", "bench/python-3-13:20250620"]) await sh(docker, `docker pull ${name}`);
  await sh(docker, "docker tag bench/python-3-13:20250620 ghcr.test/bench/python-3-13:20250620");
});
afterAll(() => mirror.stop());

const linesOf = (text, unwanted) => text.trim().split("\n").filter((line) => !unwanted.test(line)).sort();

test.each(Object.entries(PROJECTS))("%s", async (name, { options = "", user = "user", ...files }) => {
  const cwd = scratchDir();
  for (const [path, content] of Object.entries(files)) {
    Deno.mkdirSync(dirname(`${cwd}/${path}`), { recursive: true });
    await Deno.writeFile(`${cwd}/${path}`, new Blob([content]).stream(), {
      mode: path.endsWith(".sh") ? 0o755 : 0o644,
    });
  }
  await brood("cp", cwd, `${docker.sandboxId}:${name}`);
  const [built, alone] = await Promise.all([
    brood.attempt(["build", "-t", name, "--memory=256", ...options.split(" ").filter(Boolean)], { cwd }),
    sh(
      docker,
      `cd ${name} && docker build -qt ${name} ${options} . >&2 && docker run --rm --network none --user 0 ${name} sh -c "$SCRIPT"`,
      {
        envs: { SCRIPT: `${LIST_FILES}; echo ===; env` },
      },
    ).catch((error) => Promise.reject(new Error(`Docker alone failed: ${error.stderr}`))),
  ]);
  expect(built.code, built.stderr).toBe(0);

  const sandbox = await Sandbox.create(name, PATIENT);
  onTestFinished(() => sandbox.kill());
  const [theirFiles, theirVariables] = alone.split("===");
  const ourFiles = await sh(sandbox, `/bin/sh -c '${LIST_FILES}'`, { user: "root" });
  expect(linesOf(ourFiles, ADDED_DIRECTORIES)).toEqual(linesOf(theirFiles, ADDED_DIRECTORIES));
  expect(linesOf(await sh(sandbox, "env"), NOT_THE_IMAGES_VARIABLES))
    .toEqual(linesOf(theirVariables, NOT_THE_IMAGES_VARIABLES));
  expect(await sh(sandbox, "echo $USER")).toBe(user);
});

test("a team's next build finds its steps in the cache, though the last one failed", async () => {
  const cwd = scratchDir();
  Deno.writeTextFileSync(`${cwd}/Dockerfile`, "FROM busybox\nRUN echo $((6 * 7))x\nRUN exit 3\n");
  const build = () => brood.attempt(["build", "-t", "failing"], { cwd });
  expect(await build()).toMatchObject({ code: 1, stderr: expect.stringMatching(/42x.*exit code: 3/s) });
  expect(await build()).toMatchObject({ code: 1, stderr: expect.stringMatching(/^(?!.*42x).*CACHED.*exit code: 3/s) });
});
