/** Runs under test/isolate, with the image that image.ts built. It has no route out, and so no mirror. */
import { Sandbox } from "e2b";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { run } from "../../../vmm/sys/run.ts";
import { podmanIn } from "./podman.ts";

const [dir] = Deno.args;
const podman = podmanIn(dir);
const url = "http://127.0.0.1:8080";
const options = { apiUrl: url, sandboxUrl: url, apiKey: `e2b_${"0".repeat(40)}`, requestTimeoutMs: 300_000 };

/** Leaving its scope stops the container and removes it. */
async function startContainer() {
  const [program, ...args] = [
    [...podman, "run", "--rm", "--name=brood", "--privileged", "--cgroupns=host", "--network=host"],
    [`--volume=${dir}/data:/var/lib/brood`],
    [`--env=BROOD_API_KEY=${options.apiKey}`, "--no-healthcheck", "localhost/brood"],
  ].flat();
  let hasEnded = false;
  const ended = new Deno.Command(program, { args, stdin: "null" }).spawn().status.finally(() => hasEnded = true);
  while (await fetch(`${url}/health`).then(({ status }) => status !== 204, () => true)) {
    assert(!hasEnded, "the container ended");
    await sleep(1000);
  }
  return {
    async [Symbol.asyncDispose]() {
      await run([...podman, "stop", "--time=300", "brood"]);
      assert.equal((await ended).code, 0);
    },
  };
}

await Deno.mkdir(`${dir}/data`);
let sandboxId;
{
  await using _container = await startContainer();
  const sandbox = await Sandbox.create({ ...options, timeoutMs: 3_600_000 });
  sandboxId = sandbox.sandboxId;
  await sandbox.files.write("hi.py", "print(6 * 7)");
  assert.equal((await sandbox.commands.run("python3 hi.py")).stdout, "42\n");
  console.log("PASSED: a sandbox runs through the container");
}
{
  await using _container = await startContainer();
  const sandbox = await Sandbox.connect(sandboxId, options);
  assert.equal((await sandbox.commands.run("python3 hi.py")).stdout, "42\n");
  console.log("PASSED: it resumes in a new container on the same volumes");
}
