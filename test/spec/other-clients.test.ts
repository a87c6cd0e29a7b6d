/** Clients other than the newest SDKs: older ones, which use the v1 routes, E2B's CLI, and a generated one. */
import { Sandbox as OldSandbox } from "e2b-2.45";
import { expect, test } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { scratchDir } from "../cli/scratch.ts";
import { pythonPath } from "../support/programs.ts";
import { eventually, useServer } from "../support/server.ts";

const server = useServer({}, { killAfterEach: true });

test("e2b 2.45 for JavaScript", async () => {
  const sandbox = await OldSandbox.create({ metadata: { sdk: "old js" } });
  await sandbox.files.write("hi.py", "print(6 * 7)");
  expect(await sandbox.pause()).toBe(true);
  const resumed = await OldSandbox.connect(sandbox.sandboxId);
  expect((await resumed.commands.run("python3 hi.py")).stdout).toBe("42\n");
  expect(await OldSandbox.list({ query: { metadata: { sdk: "old js" } } }).nextItems())
    .toMatchObject([{ sandboxId: sandbox.sandboxId, state: "running" }]);
  await sandbox.kill();
  expect(await sandbox.isRunning()).toBe(false);
});

test("e2b 2.45 for Python, sync and async", async () => {
  const script = `
import asyncio
from e2b import AsyncSandbox, Sandbox

sandbox = Sandbox.create(metadata={"sdk": "old"})
sandbox.files.write("hi.py", "print(6 * 7)")
sandbox.pause()
print([info.state.value for info in Sandbox.list().next_items()], sandbox.get_info().metadata)

async def main():
    resumed = await AsyncSandbox.connect(sandbox.sandbox_id)
    print((await resumed.commands.run("python3 hi.py")).stdout, await resumed.kill(), await resumed.kill())
asyncio.run(main())`;
  expect(await run([pythonPath("old-sdk"), "-c", script], { env: server.env })).toBe(
    "['paused'] {'sdk': 'old'}\n42\n True False\n",
  );
});

test("@e2b/cli's sandbox commands", async () => {
  const env = { ...server.env, HOME: scratchDir(), NO_COLOR: "1", NO_UPDATE_NOTIFIER: "1" };
  const e2b = (...args) => run(["node", packageFile("node_modules/.bin/e2b"), "sandbox", ...args], { env });
  await e2b("create", "base", "--detach", "--timeout", "600");
  const [{ sandboxId }] = JSON.parse(await e2b("list", "--format", "json"));

  expect(await e2b("exec", sandboxId, "echo", "hello")).toBe("hello\n");
  await e2b("pause", sandboxId);
  expect(await e2b("info", sandboxId)).toContain("paused");
  await e2b("resume", sandboxId);
  expect(await e2b("logs", sandboxId)).toMatch(/paused/i);
  await eventually(async () => expect(await e2b("metrics", sandboxId)).toMatch(/Memory: +\d+/));
  await e2b("snapshot", "create", sandboxId, "--name", "by-cli");
  expect(await e2b("snapshot", "list")).toContain("by-cli");
  await e2b("kill", sandboxId);
  expect((await server.request("GET", `/sandboxes/${sandboxId}/termination`)).body.reason).toBe("killed");
});

test("a Python client that openapi-python-client makes from /openapi.json creates, forks and kills a sandbox", async () => {
  const cwd = scratchDir();
  const python = pythonPath("client-generator");
  // Its hooks only format the code.
  Deno.writeTextFileSync(`${cwd}/config.yml`, "post_hooks: []");
  const options = ["--meta=none", "--output-path=brood", "--config=config.yml", "--fail-on-warning"];
  await run([python, "-m", "openapi_python_client", "generate", `--url=${server.url}/openapi.json`, ...options], {
    cwd,
  });

  const script = `
import os
from brood import AuthenticatedClient
from brood.api.sandboxes import create_sandbox_v2, get_sandbox, get_sandbox_termination, kill_sandbox
from brood.api.snapshots import fork_sandbox
from brood.models import NewSandboxV2, SandboxForkRequest

client = AuthenticatedClient(os.environ["E2B_API_URL"], os.environ["E2B_API_KEY"], prefix="", auth_header_name="X-API-Key")
parent = create_sandbox_v2.sync(client=client, body=NewSandboxV2(template_id="base")).sandbox_id
children = [result.sandbox.sandbox_id for result in fork_sandbox.sync(parent, client=client, body=SandboxForkRequest(count=2))]
print([get_sandbox.sync(child, client=client).parent_sandbox_id == parent for child in children])
print([int(kill_sandbox.sync_detailed(each, client=client).status_code) for each in [parent, *children]])
print(get_sandbox_termination.sync(parent, client=client).reason, get_sandbox.sync(parent, client=client).code)`;
  expect(await run([python, "-c", script], { cwd, env: server.env })).toBe(
    "[True, True]\n[204, 204, 204]\nkilled 404\n",
  );
});
