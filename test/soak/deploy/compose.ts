/**
 * Starts infra/docker/compose.yaml under Debian's dockerd and Compose, which run in a container of podman's. Like
 * container.ts it runs under test/isolate, with the images that image.ts built.
 */
import { Sandbox } from "e2b";
import assert from "node:assert/strict";
import { packageFile } from "../../../vmm/sys/package-files.ts";
import { run } from "../../../vmm/sys/run.ts";
import { forkAll, PATIENT, sh } from "../../support/guest.ts";
import { podmanIn } from "./podman.ts";

const [dir] = Deno.args;
const podman = podmanIn(dir);
const url = "http://127.0.0.1:8080";
const options = { apiUrl: url, sandboxUrl: url, apiKey: `e2b_${"0".repeat(40)}`, ...PATIENT };
const docker = (...args) => run([...podman, "exec", "dockerd", "docker", ...args]);
const compose = (...args) => docker("compose", "--file=/brood/infra/docker/compose.yaml", ...args);

await Deno.mkdir(`${dir}/docker`, { recursive: true });
await run([
  [...podman, "run", "--detach", "--replace", "--name=dockerd", "--privileged", "--cgroupns=host", "--network=host"],
  [`--volume=${dir}/docker:/var/lib/docker`, `--volume=${dir}:/images:ro`, `--volume=${packageFile("")}:/brood:ro`],
  [`--env=BROOD_API_KEY=${options.apiKey}`, "--env=POSTGRES_PASSWORD=secret"],
  ["localhost/docker-host", "dockerd"],
].flat());
try {
  await run([...podman, "exec", "dockerd", "sh", "-c", "until [ -S /run/docker.sock ]; do sleep 1; done"]);
  console.log((await docker("version", "--format={{.Server.Version}}")).trim(), await compose("version"));
  for (const name of ["brood", "postgres"]) await docker("load", `--input=/images/${name}.tar`);
  await compose("up", "--no-build", "--wait");

  const sandbox = await Sandbox.create(options);
  await sh(sandbox, "python3 -c 'print(6 * 7)' >/dev/shm/answer");
  await sandbox.pause();
  await sandbox.connect(options);
  const children = await forkAll(sandbox, 16);
  for (const child of children) assert.equal(await sh(child, "cat /dev/shm/answer"), "42");
  await Promise.all(children.map((child) => child.kill()));
  console.log("PASSED: under Compose a sandbox runs a command, pauses, resumes and forks 16 ways");

  await compose("down");
  await compose("up", "--no-build", "--wait");
  assert.equal(await sh(await Sandbox.connect(sandbox.sandboxId, options), "cat /dev/shm/answer"), "42");
  console.log("PASSED: it outlives `docker compose down`");
} catch (error) {
  console.error(await compose("logs", "--tail=40").catch(() => run([...podman, "logs", "dockerd"])));
  throw error;
} finally {
  await compose("down", "--volumes").catch(() => {});
  await run([...podman, "rm", "--force", "dockerd"]);
}
